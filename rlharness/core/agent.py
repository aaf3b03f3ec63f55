"""The agent contract: the module that acts, and that is exported."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.spaces import Space
from rlharness.core.tree import Batch, Tree


@dataclass(frozen=True)
class AgentConfig:
    normalize_obs: bool = option(True, help="Standardise Box observations by their running mean and spread.")


class Agent(nn.Module, ABC):
    compiles: ClassVar[bool] = False
    """Whether the agent and its critics follow the rules for compiled steps (see `Backend`)."""

    def __init__(self, config: Any, observation_space: Space, head: Head) -> None:
        super().__init__()
        self.config = config
        self.head = head

    @abstractmethod
    def respond(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        """The [batch, head.size] network outputs and the next state. It must change nothing."""

    @abstractmethod
    def critic(self) -> nn.Module:
        """A new network from observations, with any leading axes, to one value for each."""

    def initial_state(self, is_first: Tensor, info: Batch) -> Batch:
        """Memory at the start of an episode, with the rows and device of `is_first`. Empty if none."""
        return {}

    def update_normalizers(self, obs: Tree, valid: Tensor) -> None:
        """Take in a rollout's observations. Called between iterations, and at no other time."""

    def forward(self, obs: Tree, state: Batch, is_first: Tensor, info: Batch) -> tuple[Tree, Batch]:
        """The distribution parameters and the next state, for collection, evaluation and export alike."""
        if state:
            state = tree.where(is_first, self.initial_state(is_first, info), state)
        outputs, next_state = self.respond(obs, state, info)
        return self.head(outputs), next_state

    def unroll(self, batch: Batch) -> Tree:
        """The distribution parameters over a [time, batch] sequence, from its first recorded state."""
        state = tree.apply(lambda leaf: leaf[0], batch["state"])
        steps = []
        for step in tree.unbind({key: batch[key] for key in ("obs", "is_first", "info")}):
            params, state = self(step["obs"], state, step["is_first"], step["info"])
            steps.append(params)
        return tree.join(steps)
