"""Stochastic policy heads."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.core.environment import Task
from rlharness.core.errors import InputError
from rlharness.core.head import Head
from rlharness.core.shapes import expect_shape
from rlharness.core.tree import Batch

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Categorical(Head):
    """For Discrete actions. `params` are [..., n] log-probabilities, and an action counts from 0."""

    def __init__(self, space: spaces.Discrete[Any]) -> None:
        super().__init__()
        self.size, self.start = int(space.n), int(space.start)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        uniform = torch.rand(*shape, self.size, generator=generator, device=generator.device)
        return -(-uniform.log()).log()  # Gumbel: the largest of log-probability plus this is a sample

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return (params + noise).argmax(-1)

    def mode(self, params: Tensor) -> Tensor:
        return params.argmax(-1)

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        expect_shape(params.shape[:-1], action=action)
        # A mask fuses with its neighbours when compiled. The gradient of `gather` does not.
        taken = action[..., None] == torch.arange(self.size, device=action.device)
        return torch.where(taken, params, 0.0).sum(-1)

    def entropy(self, params: Tensor) -> Tensor:
        return -(params.exp() * params).sum(-1)

    def to_env(self, action: Tensor) -> Tensor:
        return action + self.start

    def extra_outputs(self, params: Tensor) -> Batch:
        return {"probs": params.exp()}


class Gaussian(Head):
    """For Box actions. `params` are [..., size] means; the spread is learned, and the same everywhere.

    An action is flat and unclipped. `to_env` maps -1 and 1 to the bounds, where both are finite.
    """

    low: Tensor
    high: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(self, space: spaces.Box, initial_std: float = 1.0) -> None:
        super().__init__()
        self.shape, self.size = space.shape, math.prod(space.shape)
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(initial_std)))
        low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        # Some spaces spell "no bound" as the largest float, which would make a useless scale.
        bounded = (np.abs(low) < 1e30) & (np.abs(high) < 1e30)
        start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
        self.register_buffer("centre", torch.tensor((start + end) / 2).float())
        self.register_buffer("scale", torch.tensor((end - start) / 2).float())
        self.register_buffer("low", -round_down(-torch.tensor(low)))
        self.register_buffer("high", round_down(torch.tensor(high)))

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(*shape, self.size, generator=generator, device=generator.device)

    def sample(self, params: Tensor, noise: Tensor) -> Tensor:
        return params + self.log_std.exp() * noise

    def mode(self, params: Tensor) -> Tensor:
        return params

    def log_prob(self, params: Tensor, action: Tensor) -> Tensor:
        expect_shape(params.shape, action=action)
        distance = (action - params) * (-self.log_std).exp()
        return (-0.5 * distance.square() - self.log_std - LOG_SQRT_TAU).sum(-1)

    def entropy(self, params: Tensor) -> Tensor:
        return (self.log_std + 0.5 + LOG_SQRT_TAU).sum().expand(params.shape[:-1])

    def to_env(self, action: Tensor) -> Tensor:
        clipped = torch.minimum(torch.maximum(self.centre + self.scale * action, self.low), self.high)
        return clipped.reshape(-1, *self.shape)


def round_down(bound: Tensor) -> Tensor:
    """The largest float32 that does not exceed a float64 bound."""
    nearest = bound.float()
    return torch.where(nearest > bound, nearest.nextafter(torch.tensor(-math.inf)), nearest)


def policy_head(task: Task, algorithm: str, initial_std: float = 1.0) -> Head:
    """The head that fits the task's actions. `algorithm` is the name to use in a refusal."""
    space = task.action_space
    if isinstance(space, spaces.Discrete):
        return Categorical(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return Gaussian(space, initial_std)
    raise InputError(
        f"algo={algorithm} needs Discrete or float Box actions, but {task.name} has {space}. "
        "Map them to one of those with a Gymnasium wrapper."
    )
