"""The algorithm contract: what data to collect, how to explore, and one gradient step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn

from rlharness.core.agent import Agent
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.hooks import Choice
from rlharness.core.part import Features, Part
from rlharness.core.tree import Batch, Tree

BOUT = 128
LONGEST = 1024  # steps, over all environments, in a rollout whose length was left open


@dataclass(frozen=True)
class Rollouts:
    """An iteration takes `steps` steps in every environment, across the ends of episodes.

    With a `lag`, a rollout is learned from that many iterations later, while the actors go on collecting.
    """

    steps: int
    minibatch_size: int
    epochs: int = 1
    lag: int = 0


@dataclass(frozen=True)
class Episodes:
    """An iteration plays one whole episode in every environment."""

    minibatch_size: int
    epochs: int = 1


@dataclass(frozen=True)
class Replay:
    """An iteration takes `steps` steps in every environment, stores them, and learns from samples.

    `buffers` holds the kind and size of each by name. `learn` gets a batch from the first, and under the
    name of each other one a batch from that.
    """

    steps: int | None  # None: see `rollout_steps`
    batch_size: int
    train_every: float
    learning_starts: int
    buffers: Mapping[str, tuple[Choice, int]]
    gamma: float
    n_step: int = 1  # steps in a transition
    hold_noise: int = 1  # steps for which `explore` gets the same noise
    random_start: bool = True  # whether actions are uniform until `learning_starts`

    def rollout_steps(self, num_envs: int) -> int:
        """By default, enough for `BOUT` calls of `learn`, over which the cost of an iteration is spread."""
        holds = math.ceil(min(BOUT * self.train_every, LONGEST) / (num_envs * self.hold_noise))
        return self.steps or holds * self.hold_noise

    def updates_by(self, step: int) -> int:
        """How many gradient steps are due by the end of a step."""
        return int(max(0, step - self.learning_starts) / self.train_every + 1e-6)


Plan = Rollouts | Episodes | Replay


class Algorithm(nn.Module, ABC):
    """Holds the agent and all that trains it. Every leaf of a rollout or batch is [time, batch, ...].

    A rollout has `obs`, `is_first`, `state`, `info`, any `action_mask`, the agent's `params`, what
    `explore` returned, `env_action`, `next_obs`, `reward`, `terminated`, `truncated` and `valid`.
    """

    compiles: ClassVar[bool] = False
    """Whether `explore`, `prepare` and `learn` follow the rules for compiled steps (see `Backend`)."""

    takes_global_state: ClassVar[bool] = False
    """Whether its critics read a game's `global_state` and `next_global_state`, if a rollout has them."""

    agent_defaults: ClassVar[dict[str, Any]] = {"hidden": (64, 64), "activation": "tanh", "layer_norm": False}
    """Values for the options of the agent that are left at null."""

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

    def parts(self) -> dict[str, Part]:
        """What can be exported beside the policy, by name."""
        return {"features": Features()}

    def agent_replaced(self) -> None:
        """The agent has been given other weights. Bring any copy of it up to date."""

    def schedule(self, progress: float) -> None:
        """Write scheduled values into buffers, before each iteration. `progress` runs from 0 to 1."""

    def noise(self, shape: tuple[int, int], generator: torch.Generator) -> Tree:
        """The randomness that `explore` needs at each [time, batch] place."""
        return self.agent.head.noise(shape, generator)

    def explore(self, params: Tree, noise: Tree) -> Batch:
        """The `action` to take at one step, and anything else to keep in the rollout."""
        return {"action": self.agent.head.sample(params, noise)}

    def prepare(self, rollout: Batch) -> Batch:
        """What `learn` needs besides the agent's inputs and `valid`. Runs without gradients."""
        return {"action": rollout["action"]}

    def learning_noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tree:
        """The randomness that `learn` finds in its batch as `noise`."""
        return {}

    @abstractmethod
    def learn(self, batch: Batch) -> Batch:
        """Take one gradient step on the rows that are `valid`, and return scalar metrics.

        A replayed batch also has `reward`, `discount`, the agent's inputs at `next`, and an importance
        `weight`. Return each row's `error` too, for a buffer that has priorities.
        """


class Optimizer(nn.Module):
    """Marks a module as optimiser state, which fingerprints keep apart from the weights."""
