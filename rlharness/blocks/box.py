"""What the heads for Box actions share."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.core.head import Head
from rlharness.core.modules import constants
from rlharness.core.spaces import action_dtype

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class BoxHead(Head):
    """An action is `width` numbers.

    `to_env` maps -1 and 1 to the bounds, where both are finite, clips, and rounds for a Box of integers.
    """

    noise_kind = "normal"
    low: Tensor
    high: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.shape, self.dtype = space.shape, action_dtype(space)
        self.size = self.width = math.prod(space.shape)
        low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        has_low, has_high = is_bounded(space)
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

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(*shape, self.width, generator=generator, device=generator.device)

    def mode(self, params: Tensor) -> Tensor:
        return params

    def uniform(self, params: Tensor, noise: Tensor) -> Tensor:
        return (noise / math.sqrt(2)).erf()

    def to_env(self, action: Tensor) -> Tensor:
        clipped = torch.minimum(torch.maximum(self.centre + self.scale * action, self.low), self.high)
        legal = clipped if self.dtype.is_floating_point else clipped.round().to(self.dtype)
        return legal.reshape(-1, *self.shape)

    def from_env(self, env_action: Tensor) -> Tensor:
        return (env_action.reshape(-1, self.width) - self.centre) / self.scale.clamp(min=1e-30)


def round_down(bound: Tensor) -> Tensor:
    """The largest float32 that does not exceed a float64 bound."""
    nearest = bound.float()
    return torch.where(nearest > bound, nearest.nextafter(torch.tensor(-math.inf)), nearest)


def is_bounded(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Below and above. Some spaces spell "no bound" as the largest number of their dtype."""
    low, high = (np.abs(it.astype(np.float64)).ravel() < 2**31 - 1 for it in (space.low, space.high))
    return low & space.bounded_below.ravel(), high & space.bounded_above.ravel()


def normal_log_prob(deviations: Tensor, log_std: Tensor) -> Tensor:
    """Of a point that many spreads from the mean, summed over the last axis."""
    return (-0.5 * deviations.square() - log_std - LOG_SQRT_TAU).sum(-1)
