"""The command line. Each verb is a module with a `main`, and imports what is heavy only when it runs."""
