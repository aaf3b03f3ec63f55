defaults:
  - pettingzoo
id: mpe2.simple_spread_v4
