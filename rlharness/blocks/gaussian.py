"""The head for Box actions."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.core.head import Head
from rlharness.core.modules import constants
from rlharness.core.shapes import expect_shape
from rlharness.core.spaces import action_dtype

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian(Head):
    """`params` are [..., size] means. The spread is learned, and the same everywhere.

    An action is flat and unclipped. `to_env` maps -1 and 1 to the bounds, where both are finite, and
    rounds for a Box of integers.
    """

    low: Tensor
    high: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, space: spaces.Box, initial_std: float = 1.0) -> None:
        super().__init__()
        self.shape, self.size, self.dtype = space.shape, math.prod(space.shape), action_dtype(space)
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(initial_std)))
        low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        # Some spaces spell "no bound" as the largest number of their dtype, which would make a useless scale.
        has_low = space.bounded_below.ravel() & (np.abs(low) < 2**31 - 1)
        has_high = space.bounded_above.ravel() & (np.abs(high) < 2**31 - 1)
        start = np.where(has_low, low, np.where(has_high, high - 2, -1))
        end = np.where(has_high, high, start + 2)
        if not self.dtype.is_floating_point:
            high = high.clip(max=2.0**62)  # the largest int64 has rounded up to one that overflows
        constants(
            self,
            centre=torch.tensor((start + end) / 2).float(),
            scale=torch.tensor((end - start) / 2).float(),
            low=-round_down(-torch.tensor(low)),
            high=round_down(torch.tensor(high)),
        )

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(*shape, self.size, generator=generator, device=generator.device)

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return params + self.log_std.exp() * noise

    def mode(self, params: Tensor) -> Tensor:
        return params

    def uniform(self, params: Tensor, noise: Tensor) -> Tensor:
        return (noise / math.sqrt(2)).erf()

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        expect_shape(params.shape, action=action)
        distance = (action - params) * (-self.log_std).exp()
        return (-0.5 * distance.square() - self.log_std - LOG_SQRT_TAU).sum(-1)

    def entropy(self, params: Tensor) -> Tensor:
        return (self.log_std + 0.5 + LOG_SQRT_TAU).sum().expand(params.shape[:-1])

    def to_env(self, action: Tensor) -> Tensor:
        clipped = torch.minimum(torch.maximum(self.centre + self.scale * action, self.low), self.high)
        legal = clipped if self.dtype.is_floating_point else clipped.round().to(self.dtype)
        return legal.reshape(-1, *self.shape)

    def from_env(self, env_action: Tensor) -> Tensor:
        return (env_action.reshape(-1, self.size) - self.centre) / self.scale.clamp(min=1e-30)

    def near_ties(self, params: Tensor, env_action: Tensor) -> Tensor:
        margin = 1e-5 * params.abs().clamp(min=1)
        return (self.to_env(params - margin) <= env_action) & (env_action <= self.to_env(params + margin))


def round_down(bound: Tensor) -> Tensor:
    """The largest float32 that does not exceed a float64 bound."""
    nearest = bound.float()
    return torch.where(nearest > bound, nearest.nextafter(torch.tensor(-math.inf)), nearest)
