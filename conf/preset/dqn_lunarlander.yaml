# @package _global_
env:
  num_envs: 4
agent:
  hidden: [128, 128]
algo:
  lr: 0.001
  lr_final_share: 0.05
  n_step: 3
  train_every: 1
  batch_size: 128
  rollout_steps: 32
