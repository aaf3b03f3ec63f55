# @package _global_
total_steps: 50000
env:
  num_envs: 1
agent:
  hidden: [64, 64]
algo:
  lr: 0.001
  lr_final_share: 0.05
  gamma: 0.999
  n_step: 5
  learning_starts: 5000
  rollout_steps: 32
  hold_noise: 32
  temperature: 0.1
