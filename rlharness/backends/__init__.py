"""Built-in backends, and the compiler that they share."""
