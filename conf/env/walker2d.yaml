defaults:
  - gym
id: Walker2d-v5
