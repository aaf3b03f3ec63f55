"""Statistics and figures over many runs. It reads run folders as plain data, and imports no torch."""
