# @package _global_
total_steps: 20000
env:
  num_envs: 1
agent:
  hidden: [64, 64]
algo:
  lr: 0.003
  lr_final_share: 0.05
  gamma: 0.98
  rollout_steps: 32
