# The agent's own view, as 56x56 pixels. Choose another task with env.id.
defaults:
  - gym
id: MiniGrid-Empty-Random-6x6-v0
wrappers:
  - minigrid.wrappers:RGBImgPartialObsWrapper
  - minigrid.wrappers:ImgObsWrapper
