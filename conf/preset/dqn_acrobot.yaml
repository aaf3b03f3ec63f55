# @package _global_
env:
  num_envs: 4
agent:
  hidden: [128, 128]
  normalize_obs: false
algo:
  lr: 0.002
  lr_final_share: 0.05
  buffer_size: 50000
  train_every: 1
  dueling: true
  epsilon_end: 0.03
  epsilon_share: 0.1
  batch_size: 128
  rollout_steps: 32
