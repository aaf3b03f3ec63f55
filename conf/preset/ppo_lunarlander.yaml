# @package _global_
total_steps: 1000000
env:
  num_envs: 32
algo:
  lr: 0.0015
  lr_final_share: 0.05
  gamma: 0.999
  gae_lambda: 0.98
  minibatch_size: 512
  epochs: 6
  entropy_weight: 0.01
