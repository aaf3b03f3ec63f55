defaults:
  - gym
id: HalfCheetah-v5
