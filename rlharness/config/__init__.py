"""From what a user types to a validated, frozen config."""
