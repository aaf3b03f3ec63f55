# @package _global_
total_steps: 1000000
env:
  num_envs: 64
algo:
  lr: 0.001
  lr_final_share: 0.05
  gae_lambda: 0.98
  rollout_steps: 32
  minibatch_size: 512
  epochs: 4
