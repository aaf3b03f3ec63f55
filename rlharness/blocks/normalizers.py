"""Running statistics that bring observations and rewards to a scale that networks learn well at."""

import torch
from torch import Tensor, nn

from rlharness.blocks.returns import reverse_scan
from rlharness.core.shapes import expect_shape

CLIP = 10.0


class Normalizer(nn.Module):
    """Standardises [..., size] features by all that `update` has seen, and clips at ten deviations."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        # Long runs need float64 to keep adding to the statistics. What is exported is float32.
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.shift).mul_(self.scale).clamp_(-CLIP, CLIP)

    def update(self, features: Tensor, valid: Tensor) -> None:
        """Merge in the valid rows, by the pairwise formula of Chan, Golub and LeVeque. Not in eval mode."""
        if self.training:
            self.merge(features, valid)

    def merge(self, features: Tensor, valid: Tensor) -> None:
        expect_shape(features.shape[:-1], valid=valid)
        rows = features.reshape(valid.numel(), -1).double()
        count = valid.sum(dtype=torch.float64)
        weight = valid.reshape(-1, 1) / count.clamp(min=1)
        mean = (weight * rows).sum(0)
        spread = (rows - mean).square_().mul_(weight).sum(0)
        share, gap = count / self.count.add_(count).clamp(min=1), mean - self.mean
        self.shift.copy_(self.mean.add_(step := share * gap))
        variance = self.variance.addcmul_(step, gap).lerp_(spread, share)
        self.scale.copy_((variance + 1e-8).rsqrt_())


class RewardScaler(nn.Module):
    """Divides rewards by the spread of their discounted running sum (Engstrom et al., 2020)."""

    running: Tensor

    def __init__(self, num_envs: int, gamma: float) -> None:
        super().__init__()
        self.gamma = gamma
        self.normalizer = Normalizer(1)
        self.register_buffer("running", torch.zeros(num_envs))

    def forward(self, reward: Tensor, is_first: Tensor, valid: Tensor) -> Tensor:
        """Take in one [time, batch] rollout, and return its scaled rewards."""
        expect_shape(reward.shape, is_first=is_first)
        decay = self.gamma * ~is_first
        carried = torch.cat([reward[:1] + decay[:1] * self.running, reward[1:]])
        running = reverse_scan(carried.flip(0), decay.flip(0)).flip(0)
        self.running.copy_(running[-1])
        self.normalizer.merge(running[..., None], valid)
        return (reward * self.normalizer.scale).clamp(-CLIP, CLIP)
