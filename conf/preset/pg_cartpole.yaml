# @package _global_
total_steps: 300000
env:
  num_envs: 64
algo:
  lr: 0.01
  lr_final_share: 0.05
