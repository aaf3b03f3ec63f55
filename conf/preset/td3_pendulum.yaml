# @package _global_
total_steps: 20000
env:
  num_envs: 1
agent:
  hidden: [128, 128]
  normalize_obs: false
algo:
  lr: 0.003
  lr_final_share: 0.05
  n_step: 3
  learning_starts: 8000
  tau: 0.01
  rollout_steps: 32
