defaults:
  - gym
id: BipedalWalker-v3
