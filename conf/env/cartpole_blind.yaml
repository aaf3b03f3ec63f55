# Positions only, so the task needs memory.
defaults:
  - cartpole
velocities: false
