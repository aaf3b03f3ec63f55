"""The head that values each discrete action."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.blocks.categorical import TIE, DiscreteHead
from rlharness.core.head import MASKED


class QValues(DiscreteHead):
    """`params` are [..., n] values, or MASKED. With `dueling`, one more output is the value of the state."""

    def __init__(self, space: spaces.Discrete[Any], dueling: bool = False) -> None:
        super().__init__(space)
        self.size += dueling

    def forward(self, outputs: Tensor) -> Tensor:
        """Q = V + A - the mean of A over the legal actions (Wang et al., 2016)."""
        if self.size == self.choices:
            return outputs
        advantage, value = outputs.split([self.choices, 1], -1)
        legal = (advantage > MASKED / 2).float()
        mean = (legal * advantage).sum(-1, keepdim=True) / legal.sum(-1, keepdim=True).clamp(min=1)
        return torch.where(legal > 0, value + advantage - mean, MASKED)

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return self.mode(params)

    def near_ties(self, params: Tensor, env_action: Tensor) -> Tensor:
        best, action = params.amax(-1), self.from_env(env_action)
        is_close = self.taken(params, action) >= best - TIE * best.abs().clamp(min=1)
        return is_close & (action >= 0) & (action < self.choices)
