"""Model files, and the checks that they pass before they are published."""
