# @package _global_
total_steps: 1000000
env:
  num_envs: 16
algo:
  lr: 0.001
  lr_final_share: 0.05
  gamma: 0.995
  minibatch_size: 512
  epochs: 6
  entropy_weight: 0.005
