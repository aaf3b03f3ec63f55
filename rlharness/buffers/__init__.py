"""Built-in replay buffers."""
