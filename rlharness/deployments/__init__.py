"""The built-in places for actors to run in."""
