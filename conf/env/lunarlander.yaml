defaults:
  - gym
id: LunarLander-v3
