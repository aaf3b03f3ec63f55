# @package _global_
defaults:
  - pg_cartpole
