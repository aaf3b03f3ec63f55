"""Heads for discrete actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.core.head import MASKED, Head
from rlharness.core.modules import constants
from rlharness.core.shapes import expect_shape
from rlharness.core.spaces import Space, action_dtype, choices
from rlharness.core.tree import Batch


class DiscreteHead(Head):
    """For Discrete actions. `params` are [..., n] scores, and an action counts from 0."""

    def __init__(self, space: spaces.Discrete[Any]) -> None:
        super().__init__()
        self.size = self.choices = int(space.n)
        self.start = int(space.start)

    def mode(self, params: Tensor) -> Tensor:
        return params.argmax(-1)

    def uniform(self, params: Tensor, noise: Tensor) -> Tensor:
        return torch.where(params > MASKED / 2, noise, MASKED).argmax(-1)

    def taken(self, params: Tensor, action: Tensor) -> Tensor:
        """The score of an action."""
        expect_shape(params.shape[:-1], action=action)
        # A mask fuses with its neighbours when compiled. The gradient of `gather` does not.
        taken = action[..., None] == torch.arange(self.choices, device=action.device)
        return torch.where(taken, params, 0.0).sum(-1)

    def to_env(self, action: Tensor) -> Tensor:
        return action + self.start if self.start else action

    def from_env(self, env_action: Tensor) -> Tensor:
        return env_action - self.start


class Categorical(DiscreteHead):
    """The scores are log-probabilities."""

    noise_kind = "gumbel"

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        uniform = torch.rand(*shape, self.choices, generator=generator, device=generator.device)
        # Gumbel: the largest of log-probability plus this is a sample. A draw of 0 would lose to a mask.
        return uniform.clamp_(min=1e-20).log_().neg_().log_().neg_()

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return (params + noise).argmax(-1)

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        return self.taken(params, action)

    def entropy(self, params: Tensor) -> Tensor:
        return -(params.exp() * params).sum(-1)

    def extra_outputs(self, params: Tensor) -> Batch:
        return {"probs": params.exp()}


class MultiCategorical(Head):
    """For MultiDiscrete and MultiBinary actions: an independent choice for each part.

    `params` are [..., parts, n] log-probabilities, in which a part with fewer than n choices is padded.
    """

    noise_kind = "gumbel"
    start: Tensor
    source: Tensor
    exists: Tensor
    place: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        counts, starts = choices(space)
        self.shape, self.dtype = space.shape or (), action_dtype(space)
        self.size = self.choices = int(counts.sum())
        self.each = Categorical(spaces.Discrete(counts.max()))
        exists = torch.tensor(np.arange(counts.max()) < counts[:, None])
        source, place = exists.flatten().cumsum(0) - 1, exists.flatten().nonzero()[:, 0]
        constants(self, start=torch.tensor(starts), exists=exists, source=source, place=place)

    def forward(self, outputs: Tensor) -> Tensor:
        padded = outputs.clamp(min=MASKED).index_select(1, self.source).view(-1, *self.exists.shape)
        return self.each(torch.where(self.exists, padded, 2 * MASKED))

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return self.each.noise((*shape, len(self.start)), generator)

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return self.each.sample(params, noise)

    def mode(self, params: Tensor) -> Tensor:
        return self.each.mode(params)

    def uniform(self, params: Tensor, noise: Tensor) -> Tensor:
        return self.each.uniform(params, noise)

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        return self.each.log_prob(params, action).sum(-1)

    def entropy(self, params: Tensor) -> Tensor:
        return self.each.entropy(params).sum(-1)

    def to_env(self, action: Tensor) -> Tensor:
        return (action + self.start).to(self.dtype).reshape(-1, *self.shape)

    def from_env(self, env_action: Tensor) -> Tensor:
        return env_action.reshape(-1, len(self.start)) - self.start

    def extra_outputs(self, params: Tensor) -> Batch:
        return {"probs": params.exp().flatten(1).index_select(1, self.place)}
