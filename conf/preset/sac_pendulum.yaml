# @package _global_
total_steps: 20000
env:
  num_envs: 1
agent:
  hidden: [128, 128]
algo:
  lr: 0.002
  lr_final_share: 0.05
  rollout_steps: 32
