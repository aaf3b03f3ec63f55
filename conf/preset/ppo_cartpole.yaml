# @package _global_
env:
  num_envs: 32
algo:
  lr: 0.0015
  lr_final_share: 0.05
  gae_lambda: 0.98
  rollout_steps: 128
  minibatch_size: 512
  epochs: 5
