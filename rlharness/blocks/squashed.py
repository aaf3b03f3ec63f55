"""Heads that keep a Box action between its bounds, with tanh."""

import math

import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.functional import softplus

from rlharness.blocks.box import BoxHead, normal_log_prob

LOG_STD_RANGE = (-10.0, 2.0)


class Deterministic(BoxHead):
    """`params` are the [..., size] action. A sample adds Gaussian noise of spread `std`."""

    def __init__(self, space: spaces.Box, std: float = 0.1) -> None:
        super().__init__(space)
        self.std = std

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.tanh()

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return (params + self.std * noise).clamp(-1, 1)


class SquashedGaussian(BoxHead):
    """The tanh of a Gaussian. `params` are [..., 2, size]: its mean, and the log of its spread."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self.size = 2 * self.width

    def forward(self, outputs: Tensor) -> Tensor:
        mean, log_std = outputs.split(self.width, -1)
        return torch.stack([mean, log_std.clamp(*LOG_STD_RANGE)], -2)

    def mode(self, params: Tensor) -> Tensor:
        return params[..., 0, :].tanh()

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return self.sample_with_log_prob(params, noise)[0]

    def sample_with_log_prob(self, params: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Unlike `log_prob`, it stays exact where tanh rounds to ±1."""
        mean, log_std = params.unbind(-2)
        raw = mean + log_std.exp() * noise
        return raw.tanh(), normal_log_prob(noise, log_std) - log_slope(raw)

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        (mean, log_std), raw = params.unbind(-2), action.clamp(-1 + 1e-6, 1 - 1e-6).atanh()
        return normal_log_prob((raw - mean) * (-log_std).exp(), log_std) - log_slope(raw)


def log_slope(raw: Tensor) -> Tensor:
    """The sum of log(1 - tanh(raw)²)."""
    return 2 * (math.log(2) - raw - softplus(-2 * raw)).sum(-1)
