"""From a config to a finished run: assembly, the one loop, evaluation and the closing checks."""
