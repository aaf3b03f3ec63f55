"""Any Gymnasium environment as a batch."""

import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlharness.core import masks, tree
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.errors import ReplayError, RunError
from rlharness.core.options import option
from rlharness.core.shapes import expect_shape
from rlharness.core.streams import Streams, seed_host_globals
from rlharness.core.tree import Batch, Tree
from rlharness.core.workers import Local, Workers, even_spans
from rlharness.environments.gym_block import GymBlock, Table
from rlharness.environments.gym_extras import InfoKeys
from rlharness.environments.gym_layers import Env

CPU = torch.device("cpu")


@dataclass(frozen=True)
class GymBatchConfig(EnvironmentConfig):
    kwargs: dict[str, Any] = option({}, help="Arguments for the environment, as in env.kwargs.g=9.81.")
    wrappers: tuple[Any, ...] = option((), help="Innermost first: [ClipAction,{name:module:Class,arg:1}].")
    info: tuple[str, ...] = option((), help="Keys in the info of reset that the agent sees, such as a goal.")
    workers: int = option(0, at_least=0, at_most=1024, help="Processes that step the episodes. 0: this one.")


class GymBatch(Environment):
    """A subclass says how one environment is made."""

    # Gymnasium's vector environments are not used: they share seeds between neighbouring runs, put a
    # filler step after each episode, and cannot let a finished row wait.

    def __init__(self, config: Any, streams: Streams, name: str, origins: list[Any], frames: int = 1) -> None:
        """`origins` are the modules, by name, and the classes and functions that `make` depends on."""
        super().__init__(config, streams)
        self.name = name
        rows = config.num_envs
        spans = even_spans(rows, max(1, min(config.workers, rows)))
        keys = InfoKeys(config.info, config.mask_actions)
        # A file without a name is memory that processes can share, and that a kill cannot leave behind.
        with tempfile.TemporaryFile() as memory, self.named():
            build = partial(GymBlock, self.make, self.examine, keys, origins, streams, rows, memory)
            builders = {f"environment worker {n}": partial(build, span) for n, span in enumerate(spans)}
            self.blocks = (Workers if config.workers else Local)(builders)
            self.facts = facts = self.blocks.call("describe")[0]
            self.table = Table(facts.forms, rows, memory, range(rows))
        obs, actions, extras = facts.forms
        self.task = Task(
            *(name, obs.space, actions.space, rows, facts.time_limit),
            info_space=extras.info.tree,
            has_action_mask=extras.mask is not None,
            mask_actions=config.mask_actions,
            frames=frames,
            wrappers=facts.wrappers,
        )
        self.device = CPU
        self.restart = True
        self.globals_seed = streams.seed("after")

    @abstractmethod
    def make(self) -> Env: ...

    def examine(self, env: Any) -> Any:
        """The `details` of `facts`. It may be called in a worker."""

    @contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            raise RunError(f"in {self.name}, {error}") from error

    def sources(self) -> dict[str, str]:
        return self.facts.sources

    def reset(self, noise: Tensor, restart: bool) -> None:
        self.device, self.restart = CPU if noise.is_cpu else noise.device, restart
        self.run("reset")

    def observe(self) -> Batch:
        table, (obs, _, extras) = self.table, self.facts.forms
        seen = {
            "obs": tree.rebuild(obs.tree, map(self.tensor, table.obs)),
            "is_first": self.flags(table.is_first),
        }
        if extras.mask:
            seen[masks.KEY] = self.tensor(table.extra[-1])
        if extras.info.leaves:
            seen["info"] = tree.rebuild(extras.info.tree, map(self.tensor, table.extra))
        return seen

    def step(self, action: Tree, noise: Tensor) -> Batch:
        table, outcomes, (obs, actions, extras) = self.table, self.table.outcomes, self.facts.forms
        for column, leaf in zip(table.action, actions.ordered(action), strict=True):
            expect_shape(column.shape, action=leaf)
            column[:] = leaf.numpy(force=True)
        self.run("step", self.restart)
        stepped = {
            "next_obs": tree.rebuild(obs.tree, map(self.tensor, table.next_obs)),
            "reward": self.tensor(outcomes["reward"]),
            "terminated": self.flags(outcomes["terminated"]),
            "truncated": self.flags(outcomes["truncated"]),
            "valid": self.flags(table.valid),
        }
        if extras.mask:
            stepped[masks.NEXT_KEY] = self.tensor(table.next_extra[-1])
        if self.facts.wrappers:
            stepped |= {
                "score": self.tensor(outcomes["score"]),
                "life_lost": self.flags(outcomes["life_lost"]),
            }
        return stepped

    def run(self, method: str, *arguments: Any) -> None:
        try:
            self.blocks.call(method, *arguments)
        except RunError:
            with self.named():  # only now, as entering it costs a tenth of a small step
                raise
        if not self.facts.is_stock:
            # The rows have used the global generators, here or in a worker. A policy must not see which.
            self.globals_seed += 1
            seed_host_globals(self.globals_seed)

    def tensor(self, column: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(column.copy())
        return tensor if self.device is CPU else tensor.to(self.device)

    def flags(self, column: np.ndarray) -> Tensor:
        return shared_flags(column.tobytes(), self.device)

    def render(self) -> np.ndarray | None:
        with self.named():
            picture, self.render_fps = self.blocks.call("render")[0]
        return picture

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
