"""The agent contract: the module that acts, and that is exported."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.environment import Task
from rlharness.core.errors import InputError, RunError
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.spaces import Layout
from rlharness.core.tree import Batch, Tree

BLOCK = 2**23  # numbers of a rollout that are encoded at once, which bounds the memory that images take


@dataclass(frozen=True)
class AgentConfig:
    normalize_obs: bool = option(True, help="Standardise Box observations by their running mean and spread.")


class Agent(nn.Module, ABC):
    """An agent `perceive`s features, which its critics read too, and `respond`s to them.

    The methods that a subclass writes see one batch axis. The others apply them to sequences.
    """

    compiles: ClassVar[bool] = False
    """Whether it follows the rules for compiled steps (see `Backend`), with its critics and normalisers."""

    span: int = 16
    """If the agent has a state: the length of the sequences that it learns from."""

    frames: int = 1
    """How many observations it sees at once. `state_after` gets all but the newest."""

    def __init__(self, config: Any, task: Task, head: Head) -> None:
        super().__init__()
        self.config, self.task, self.head = config, task, head
        self.masks = masks.MaskLayout(task.action_space)
        obs, obeys = Layout(task.observation_space).tree, task.mask_actions and head.choices > 0
        self.mask_in_obs = obeys and isinstance(obs, dict) and masks.KEY in obs
        self.takes_mask = obeys and task.has_action_mask
        if self.mask_in_obs:
            self.mask_sizes = [math.prod(leaf.shape) for leaf in self.masks.pieces(obs[masks.KEY])]
            if sum(self.mask_sizes) != head.choices:
                raise InputError(f"obs.{self.masks.misfit(sum(self.mask_sizes))}")

    def perceive(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tree, Batch]:
        """The features of a batch, and the next state. It must change nothing."""
        return obs, state

    @abstractmethod
    def respond(self, features: Tree) -> Tensor:
        """The [batch, head.size] network outputs."""

    @abstractmethod
    def critic(self) -> nn.Module:
        """A new network from features to [batch, 1] values."""

    def action_critic(self, action_size: int) -> nn.Module:
        """A new network from [batch, features + action_size] to [batch, 1] values."""
        raise InputError(f"this algorithm values actions, but {type(self).__name__} has no action_critic.")

    def state_after(self, earlier: Tree) -> Batch:
        """The state that follows from [batch, frames - 1, ...] observations. A buffer stores no state."""
        return {}

    def initial_state(self, is_first: Tensor, info: Batch) -> Batch:
        """Memory at the start of an episode, with the rows and device of `is_first`. Empty if none."""
        return {}

    def update_normalizers(self, rollout: Batch) -> None:
        """Take in a rollout's observations. Called between iterations, and at no other time."""

    def forward(
        self, obs: Tree, state: Batch, is_first: Tensor, info: Batch, action_mask: Tensor | None = None
    ) -> tuple[Tree, Batch]:
        """The distribution parameters and the next state, for collection, evaluation and export alike."""
        features, next_state = self.perceive(obs, self.restart(state, is_first, info), info)
        return self.distribution(features, self.legal(obs, action_mask)), next_state

    def restart(self, state: Batch, is_first: Tensor, info: Batch) -> Batch:
        return tree.where(is_first, self.initial_state(is_first, info), state) if state else state

    def legal(self, obs: Tree, action_mask: Tensor | None) -> Tensor | None:
        """The mask as [rows, head.choices], with all leading axes merged. None if there is none."""
        legal = None if action_mask is None else action_mask.reshape(-1, self.head.choices)
        if not self.mask_in_obs:
            return legal
        pieces = zip(self.masks.pieces(obs[masks.KEY]), self.mask_sizes, strict=True)
        shown = torch.cat([piece.reshape(-1, size).float() for piece, size in pieces], 1) != 0
        return shown if legal is None else shown & legal

    def distribution(self, features: Tree, legal: Tensor | None) -> Tree:
        outputs = self.respond(features)
        if outputs.shape[1:] != (self.head.size,):
            raise RunError(
                f"{type(self).__name__}.respond gave shape {list(outputs.shape)}, but the head needs "
                f"[batch, {self.head.size}]."
            )
        return self.head(outputs if legal is None else self.head.restrict(outputs, legal))

    def unroll(self, batch: Batch, features: Tree = None) -> Tree:
        """The distribution parameters over a [time, batch] sequence. `features` are those of `recall`."""
        features = self.recall(batch) if features is None else features
        params = self.distribution(features, self.legal(batch["obs"], batch.get(masks.KEY)))
        return tree.unflatten(params, batch["is_first"].shape)

    def recall(self, batch: Batch) -> Tree:
        """The features of a sequence, from its first recorded state, with time and batch as one axis."""
        if not batch["state"]:
            return self.perceive(tree.flatten(batch["obs"]), {}, tree.flatten(batch["info"]))[0]
        state, steps = tree.first(batch["state"]), []
        for step in tree.unbind({key: batch[key] for key in ("obs", "is_first", "info")}):
            state = self.restart(state, step["is_first"], step["info"])
            features, state = self.perceive(step["obs"], state, step["info"])
            steps.append(features)
        return tree.join(steps, torch.cat)

    def before_and_after(
        self, rollout: Batch, critic: nn.Module, beside: Sequence[Tensor] = ()
    ) -> tuple[Tensor, Tensor]:
        """A critic's [time, batch] values of `obs` and of `next_obs`, each step from its recorded state.

        `beside` holds further [time, batch, size] features for each of the two.
        """
        steps = {key: rollout[key] for key in ("obs", "next_obs", "state", "is_first", "info")}
        rows = tree.flatten(steps | {"beside": dict(zip(("obs", "next_obs"), beside, strict=False))})
        row_size = sum(math.prod(leaf.shape[1:]) for leaf in tree.leaves(rows))
        values: dict[str, list[Tensor]] = {"obs": [], "next_obs": []}
        for block in tree.split(rows, max(1, BLOCK // row_size)):
            state = self.restart(block["state"], block["is_first"], block["info"])
            for key, found in values.items():
                features, state = self.perceive(block[key], state, block["info"])
                found.append(critic(torch.cat([features, block["beside"][key]], 1) if beside else features))
        before, after = (torch.cat(found).view(rollout["is_first"].shape) for found in values.values())
        return before, after


def blank_inputs(task: Task, device: torch.device | str = "cpu") -> tuple[Tree, Tensor, Batch]:
    """`obs`, `is_first` and `info` for two rows, to try an agent on."""
    obs, info = (Layout(it).zeros(2, device) for it in (task.observation_space, spaces.Dict(task.info_space)))
    return obs, torch.ones(2, dtype=torch.bool, device=device), info
