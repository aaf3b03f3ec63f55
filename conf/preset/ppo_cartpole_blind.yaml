# @package _global_
total_steps: 200000
env:
  num_envs: 32
algo:
  lr: 0.001
  lr_final_share: 0.05
  gae_lambda: 0.98
  rollout_steps: 64
  minibatch_size: 512
  epochs: 6
  normalize_advantages: false
