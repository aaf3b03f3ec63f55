"""Timings and long learning runs. Each module prints the Markdown table that docs/performance.md shows."""
