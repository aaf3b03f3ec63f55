defaults:
  - gym
id: ALE/Breakout-v5
