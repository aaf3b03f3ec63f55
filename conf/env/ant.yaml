defaults:
  - gym
id: Ant-v5
