# @package _global_
total_steps: 1000000
env:
  num_envs: 16
agent:
  hidden: [128, 128]
algo:
  lr: 0.0005
  lr_final_share: 0.05
  gamma: 0.995
  minibatch_size: 256
