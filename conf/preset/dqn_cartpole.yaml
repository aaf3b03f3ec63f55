# @package _global_
total_steps: 50000
env:
  num_envs: 4
agent:
  hidden: [128, 128]
algo:
  lr: 0.001
  lr_final_share: 0.05
  n_step: 16
  epsilon_end: 0.1
  batch_size: 128
  rollout_steps: 32
