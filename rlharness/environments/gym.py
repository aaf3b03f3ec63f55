"""Any Gymnasium environment as a batch."""

import tempfile
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.errors import InputError, ReplayError
from rlharness.core.options import option
from rlharness.core.shapes import expect_shape
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams, seed_host_globals
from rlharness.core.tree import Batch, Tree
from rlharness.environments import gym_ids
from rlharness.environments.gym_block import GymBlock, Table
from rlharness.environments.workers import Local, Workers


@dataclass(frozen=True)
class GymConfig(EnvironmentConfig):
    id: str | None = option(None, help="A registered id such as Acrobot-v1, or module:Id-v0.")
    kwargs: dict[str, Any] = option({}, help="Arguments for the environment, as in env.kwargs.g=9.81.")
    workers: int = option(0, at_least=0, at_most=1024, help="Processes that step the episodes. 0: this one.")


class Gym(Environment):
    """Any Gymnasium environment, chosen by env.id."""

    # Gymnasium's vector environments are not used: they share seeds between neighbouring runs, put a
    # filler step after each episode, and cannot let a finished row wait.

    def __init__(self, config: GymConfig, streams: Streams) -> None:
        super().__init__(config, streams)
        if not config.id:
            raise InputError("env=gym needs env.id, as in env.id=Acrobot-v1.")
        make = partial(gym_ids.make, config.id, config.max_episode_steps, config.kwargs)
        rows, count = config.num_envs, max(1, min(config.workers, config.num_envs))
        spans = [range(*ends) for ends in pairwise(rows * index // count for index in range(count + 1))]
        # A file without a name is memory that processes can share, and that a kill cannot leave behind.
        with tempfile.TemporaryFile() as memory:
            builders = [partial(GymBlock, make, streams, span, rows, memory) for span in spans]
            self.blocks = Workers(builders) if config.workers else Local(builders)
            self.facts = facts = self.blocks.call("describe", gym_ids.named_modules(config.id))[0]
            self.layout = Layout(facts.observation_space)
            self.table = Table(self.layout, facts.action_space, rows, memory, range(rows))
        self.task = Task(config.id, facts.observation_space, facts.action_space, rows, facts.time_limit)
        self.device = torch.device("cpu")
        self.restart = True
        self.globals_seed = streams.seed("after")

    def sources(self) -> dict[str, str]:
        return self.facts.sources

    def reset(self, noise: Tensor, restart: bool) -> None:
        self.device, self.restart = noise.device, restart
        self.run("reset")

    def observe(self) -> Batch:
        return {"obs": self.observations(self.table.obs), "is_first": self.flags(self.table.is_first)}

    def step(self, action: Tensor, noise: Tensor) -> Batch:
        table = self.table
        expect_shape(table.action.shape, action=action)
        table.action[:] = action.numpy(force=True)
        self.run("step", self.restart)
        return {
            "next_obs": self.observations(table.next_obs),
            "reward": self.tensor(table.reward),
            "terminated": self.flags(table.terminated),
            "truncated": self.flags(table.truncated),
            "valid": self.flags(table.valid),
        }

    def run(self, method: str, *arguments: Any) -> None:
        self.blocks.call(method, *arguments)
        if not self.facts.is_stock:
            # The rows have used the global generators, here or in a worker. A policy must not see which.
            self.globals_seed += 1
            seed_host_globals(self.globals_seed)

    def observations(self, columns: list[np.ndarray]) -> Tree:
        return tree.rebuild(self.layout.tree, map(self.tensor, columns))

    def tensor(self, column: np.ndarray) -> Tensor:
        return torch.from_numpy(column.copy()).to(self.device)

    def flags(self, column: np.ndarray) -> Tensor:
        return shared_flags(column.tobytes(), self.device)

    def get_extra_state(self) -> list[dict[str, Any]]:
        return [row for block in self.blocks.call("save") for row in block]

    def set_extra_state(self, state: list[dict[str, Any]]) -> None:
        if failures := [why for block in self.blocks.call("load", state) for why in block]:
            raise ReplayError(f"{self.task.name} cannot be restored exactly: {failures[0]}")

    def close(self) -> None:
        self.blocks.close()


@lru_cache(maxsize=64)
def shared_flags(values: bytes, device: torch.device) -> Tensor:
    """Most steps have the flags of the step before, and making a tensor costs as much as a small step."""
    return torch.from_numpy(np.frombuffer(values, np.bool_).copy()).to(device)
