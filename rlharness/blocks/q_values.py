"""The head that values each discrete action."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.blocks.categorical import DiscreteHead
from rlharness.core.head import MASKED
from rlharness.core.modules import constants


class QValues(DiscreteHead):
    """`params` are [..., n] values, or MASKED. With `dueling`, one more output is the value of the state.

    A sample is the best action, or at the rate `epsilon` any legal one. Set a new rate with `epsilon.fill_`.
    """

    noise_kind = "uniform"
    epsilon: Tensor

    def __init__(self, space: spaces.Discrete[Any], dueling: bool = False, epsilon: float = 0.1) -> None:
        super().__init__(space)
        self.size += dueling
        constants(self, epsilon=torch.tensor(float(epsilon)))

    def forward(self, outputs: Tensor) -> Tensor:
        """Q = V + A - the mean of A over the legal actions (Wang et al., 2016)."""
        if self.size == self.choices:
            return outputs
        advantage, value = outputs.split([self.choices, 1], -1)
        legal = (advantage > MASKED / 2).float()
        mean = (legal * advantage).sum(-1, keepdim=True) / legal.sum(-1, keepdim=True).clamp(min=1)
        return torch.where(legal > 0, value + advantage - mean, MASKED)

    def worth(self, params: Tensor, action: Tensor) -> Tensor:
        """The value of an action, or 0 if it is not legal: an episode may end where none is."""
        value = self.taken(params, action)
        return torch.where(value > MASKED / 2, value, 0.0)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """A lot for each action, and last the coin."""
        return torch.rand(*shape, self.choices + 1, generator=generator, device=generator.device)

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        lots, coin = noise.split_with_sizes([self.choices, 1], -1)
        return self.mode(torch.where((coin < self.epsilon) & (params > MASKED / 2), lots, params))

    def uniform(self, params: Tensor, noise: Tensor) -> Tensor:
        return super().uniform(params, noise[..., :-1])
