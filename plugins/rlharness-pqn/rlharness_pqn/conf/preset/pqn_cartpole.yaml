# @package _global_
total_steps: 300000
env:
  num_envs: 32
algo:
  q_lambda: 0.95
