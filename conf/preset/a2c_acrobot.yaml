# @package _global_
total_steps: 500000
env:
  num_envs: 64
algo:
  lr: 0.006
  lr_final_share: 0.05
  gae_lambda: 0.9
  normalize_advantages: true
