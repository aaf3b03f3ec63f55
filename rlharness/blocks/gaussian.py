"""The head for Box actions that policy gradients use."""

import math

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks.box import LOG_SQRT_TAU, BoxHead, normal_log_prob
from rlharness.core.shapes import expect_shape


class Gaussian(BoxHead):
    """`params` are [..., size] means. The spread is learned, and the same everywhere. It does not clip."""

    def __init__(self, space: spaces.Box, initial_std: float = 1.0) -> None:
        super().__init__(space)
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(initial_std)))

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return params + self.log_std.exp() * noise

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        expect_shape(params.shape, action=action)
        return normal_log_prob((action - params) * (-self.log_std).exp(), self.log_std)

    def entropy(self, params: Tensor) -> Tensor:
        return (self.log_std + 0.5 + LOG_SQRT_TAU).sum().expand(params.shape[:-1])
