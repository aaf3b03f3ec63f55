# @package _global_
total_steps: 600000
env:
  num_envs: 32
algo:
  lr: 0.002
  lr_final_share: 0.05
  gamma: 0.9
  rollout_steps: 25
  epochs: 5
  minibatch_size: 600
  entropy_weight: 0.01
