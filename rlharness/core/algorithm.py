"""The algorithm contract: what data to collect, how to explore, and one gradient step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from rlharness.core.agent import Agent
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.tree import Batch, Tree


@dataclass(frozen=True)
class Rollouts:
    """An iteration takes `steps` steps in every environment, across the ends of episodes."""

    steps: int
    minibatch_size: int
    epochs: int = 1


@dataclass(frozen=True)
class Episodes:
    """An iteration plays one whole episode in every environment."""

    minibatch_size: int
    epochs: int = 1


Plan = Rollouts | Episodes


class Algorithm(nn.Module, ABC):
    """Holds the agent and all that trains it. Every leaf of a rollout or batch is [time, batch, ...].

    A rollout has `obs`, `is_first`, `state`, `info`, any `action_mask`, the agent's `params`, what
    `explore` returned, `env_action`, `next_obs`, `reward`, `terminated`, `truncated` and `valid`.
    """

    compiles: ClassVar[bool] = False
    """Whether `explore`, `prepare` and `learn` follow the rules for compiled steps (see `Backend`)."""

    def __init__(self, config: Any, agent: Agent, task: Task) -> None:
        super().__init__()
        self.config = config
        self.agent = agent

    @staticmethod
    @abstractmethod
    def plan(config: Any) -> Plan:
        """The data that an iteration needs."""

    @staticmethod
    @abstractmethod
    def head(config: Any, task: Task) -> Head:
        """The agent's head. Raises InputError for an action space that the algorithm cannot handle."""

    @staticmethod
    def episode_info(config: Any, shape: tuple[int, int], generator: torch.Generator) -> Batch:
        """The `info` for an episode that starts at each [time, batch] place: a skill, say, or `epsilon`."""
        return {}

    def schedule(self, progress: float) -> None:
        """Write scheduled values into buffers, before each iteration. `progress` runs from 0 to 1."""

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tree:
        """The randomness that `explore` needs."""
        return self.agent.head.noise(shape, generator)

    def explore(self, params: Tree, noise: Tree) -> Batch:
        """The `action` to take at one step, and anything else to keep in the rollout."""
        return {"action": self.agent.head.sample(params, noise)}

    @abstractmethod
    def prepare(self, rollout: Batch) -> Batch:
        """What `learn` needs besides the agent's inputs and `valid`. Runs without gradients."""

    @abstractmethod
    def learn(self, batch: Batch) -> Batch:
        """Take one gradient step on the rows that are `valid`, and return scalar metrics."""


class Optimizer(nn.Module):
    """Marks a module as optimiser state, which fingerprints keep apart from the weights."""
