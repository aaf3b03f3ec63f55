# @package _global_
env:
  num_envs: 1
algo:
  lr: 0.001
  lr_final_share: 0.05
  learning_starts: 10000
  rollout_steps: 32
  tau: 0.01
