defaults:
  - gym
id: Hopper-v5
