# @package _global_
total_steps: 1000000
env:
  num_envs: 128
algo:
  lr: 0.002
  lr_final_share: 0.05
  rollout_steps: 64
  minibatch_size: 1024
  epochs: 6
