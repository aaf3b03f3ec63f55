# @package _global_
total_steps: 25000
env:
  num_envs: 16
algo:
  lr: 0.0005
  lr_final_share: 0.05
  rollout_steps: 64
  minibatch_size: 256
  epochs: 4
  entropy_weight: 0.01
