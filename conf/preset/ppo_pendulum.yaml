# @package _global_
env:
  num_envs: 32
agent:
  activation: relu
algo:
  lr: 0.002
  lr_final_share: 0.05
  gamma: 0.95
  rollout_steps: 32
  minibatch_size: 256
  initial_std: 1
