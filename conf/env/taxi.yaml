defaults:
  - gym
id: Taxi-v4
