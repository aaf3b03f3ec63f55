# Each default, with its range and help, lives in a dataclass: `rlharness list` shows them all.
defaults:
  - _defaults
  - algo: ppo
  - env: cartpole
  - agent: auto
  - backend: cpu
  - deploy: local
  - preset: auto
  - _self_
