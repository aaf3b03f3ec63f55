"""Collection: actors, the processes that host them, and what passes between those and the learner."""
