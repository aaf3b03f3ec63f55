# @package _global_
total_steps: 400000
env:
  num_envs: 16
algo:
  lr: 0.002
  lr_final_share: 0.05
  rollout_steps: 128
  minibatch_size: 256
  epochs: 4
  entropy_weight: 0.03
