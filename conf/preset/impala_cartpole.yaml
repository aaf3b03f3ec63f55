# @package _global_
total_steps: 500000
env:
  num_envs: 32
algo:
  lr: 0.002
  lr_final_share: 0.05
  rollout_steps: 64
  entropy_weight: 0.01
