# @package _global_
total_steps: 120000
env:
  num_envs: 4
agent:
  hidden: [128, 128]
algo:
  lr: 0.001
  lr_final_share: 0.05
  n_step: 5
  train_every: 2
  learning_starts: 10000
  hold_noise: 32
  epsilon_end: 0.02
  epsilon_share: 0.4
  batch_size: 128
  rollout_steps: 32
