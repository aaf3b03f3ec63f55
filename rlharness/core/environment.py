"""The environment contract: a fixed batch of episodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core.backend import Interleaved
from rlharness.core.options import option
from rlharness.core.spaces import Space
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree


@dataclass(frozen=True)
class EnvironmentConfig:
    num_envs: int = option(8, at_least=1, help="How many episodes run side by side.")
    max_episode_steps: int | None = option(
        None, at_least=1, help="Truncate episodes at this length, in place of the environment's own limit."
    )
    mask_actions: bool = option(True, help="Obey an action_mask in the environment's info or observation.")


@dataclass(frozen=True)
class Task:
    """What agents and algorithms may know about an environment. The spaces describe one row."""

    name: str
    observation_space: Space
    action_space: Space
    num_envs: int
    time_limit: int | None
    info_space: dict[str, Space] = field(default_factory=dict)  # the agent's inputs in `info`
    has_action_mask: bool = False  # whether `observe` gives one beside `obs`
    mask_actions: bool = True  # if not, a key action_mask in `obs` is like any other
    frames: int = 1  # how many observations the usual agent for this task sees at once
    wrappers: tuple[str, ...] = ()  # those that a model file's consumer must apply too
    players: tuple[str, ...] = ()  # in a game: those that this policy plays. Each game has a row for each.
    policy: str = ""  # its name, in a game that has several
    global_size: int = 0  # of the `global_state` that critics get, if any

    @property
    def seats(self) -> int:
        """The rows that one environment takes."""
        return len(self.players) or 1


class Environment(nn.Module, ABC):
    """Every tensor that goes in or out has one row for each episode.

    A returned tensor is kept by the caller, so neither side may write to it.
    """

    compiles: ClassVar[bool] = False
    """Whether `observe` and `step` follow the rules for compiled steps (see `Backend`)."""

    noise_size: ClassVar[int] = 0
    """How many uniform numbers in [0, 1) a row gets as `noise`."""

    follows: ClassVar[str | None] = None
    """The id of the Gymnasium environment that it is a version of, which then shares its presets."""

    task: Task
    render_fps: float = 30

    def __init__(self, config: Any, streams: Streams) -> None:
        super().__init__()
        self.config = config

    @property
    def tasks(self) -> list[Task]:
        """One for each policy. If there are several, each value in or out is a dict by policy."""
        return [self.task]

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.rand(*shape, self.noise_size, generator=generator, device=generator.device)

    @abstractmethod
    def reset(self, noise: Tensor, restart: bool) -> None:
        """Begin an episode in every row. With `restart`, another follows each that ends."""

    @abstractmethod
    def observe(self) -> Batch:
        """`obs` to act on, and `is_first`, which is true where it opens an episode.

        If the task declares them, also a flat, boolean `action_mask`, and the `info` of each episode.
        """

    @abstractmethod
    def step(self, action: Tree, noise: Tensor) -> Batch:
        """Return `next_obs`, `reward`, `terminated`, `truncated` and `valid`.

        Where an episode ends, `next_obs` is its true last observation. A row that waits for the
        others has no reward, and all three flags false. Two more are optional: `score`, the reward before
        any clipping or scaling, and `life_lost`, which ends the return that is learned, but no episode.
        With masks, replay needs `next_action_mask`, which goes with `next_obs`.
        """

    def render(self) -> np.ndarray | None:
        """The first row as a [height, width, 3] uint8 picture. Without one, a video shows its observation."""
        return None

    def sources(self) -> dict[str, str]:
        """Digests of the code that it runs beside the plugin's own, by name, for the manifest."""
        return {}

    def close(self) -> None:
        """Release what the environment holds."""


class HostEnvironment(Environment):
    """One that runs in Python, and can play a whole rollout in less time than its steps one by one."""

    @abstractmethod
    def play(self, steps: int, act: Interleaved, noise: Batch) -> Batch:
        """`act` takes what `observe` would show and the policy's `noise`, and passes on each action."""
