# @package _global_
total_steps: 1000000
agent:
  hidden: [256, 256]
  activation: relu
algo:
  lr: 0.0003
  lr_final_share: 0.05
  gamma: 0.98
  gae_lambda: 0.92
  minibatch_size: 256
  initial_std: 0.3
