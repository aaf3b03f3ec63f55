defaults:
  - gym
id: ALE/Pong-v5
