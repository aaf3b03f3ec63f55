# @package _global_
total_steps: 20000
env:
  num_envs: 64
