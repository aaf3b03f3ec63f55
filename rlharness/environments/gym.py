"""Any Gymnasium environment as a batch."""

import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.backend import Interleaved
from rlharness.core.environment import EnvironmentConfig, HostEnvironment, Task
from rlharness.core.errors import ReplayError, RunError
from rlharness.core.options import option
from rlharness.core.shapes import expect_shape
from rlharness.core.streams import Streams, seed_host_globals
from rlharness.core.tree import Batch, Tree
from rlharness.core.workers import Local, Workers, even_spans
from rlharness.environments.gym_block import GymBlock, Table, columns_of
from rlharness.environments.gym_extras import InfoKeys
from rlharness.environments.gym_layers import Env


@dataclass(frozen=True)
class GymBatchConfig(EnvironmentConfig):
    kwargs: dict[str, Any] = option({}, help="Arguments for the environment, as in env.kwargs.g=9.81.")
    wrappers: tuple[Any, ...] = option((), help="Innermost first: [ClipAction,{name:module:Class,arg:1}].")
    info: tuple[str, ...] = option((), help="Keys in the info of reset that the agent sees, such as a goal.")
    workers: int = option(0, at_least=0, at_most=1024, help="Processes that step the episodes. 0: this one.")


class GymBatch(HostEnvironment):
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
        self.columns = columns_of(self.table, facts)
        obs, actions, extras = facts.forms
        self.task = Task(
            *(name, obs.space, actions.space, rows, facts.time_limit),
            info_space=extras.info.tree,
            has_action_mask=extras.mask is not None,
            mask_actions=config.mask_actions,
            frames=frames,
            wrappers=facts.wrappers,
        )
        self.device = torch.device("cpu")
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
        self.device, self.restart = noise.device, restart
        self.run("reset")

    def observe(self) -> Batch:
        return tree.apply(self.tensor, self.columns.seen)

    def step(self, action: Tree, noise: Tensor) -> Batch:
        self.advance(tree.apply(lambda leaf: leaf.numpy(force=True), action))
        return tree.apply(self.tensor, self.columns.stepped)

    def advance(self, action: Tree) -> None:
        for column, leaf in zip(self.table.action, self.facts.forms.actions.ordered(action), strict=True):
            expect_shape(column.shape, action=leaf)
            column[:] = leaf
        self.run("step", self.restart)

    def play(self, steps: int, act: Interleaved, noise: Batch) -> Batch:
        """The table is copied straight into the rollout, as a few tensors cost more than a small step."""
        seen, show = tape(self.columns.seen, steps)
        stepped, note = tape(self.columns.stepped, steps)

        def between(time: int, action: Tree) -> None:
            self.advance(action)
            note(time)
            if time + 1 < steps:
                show(time + 1)

        show(0)
        choices = act(seen | {"noise": noise}, between)
        return tree.apply(lambda leaf: leaf.to(self.device), seen | choices | stepped)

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
        return torch.from_numpy(column.copy()).to(self.device)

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


def tape(columns: Batch, steps: int) -> tuple[Batch, Callable[[int], None]]:
    """Empty tensors, and what copies the columns into one of their rows.

    torch allocates them, because the bits of a product can depend on the alignment of its operands.
    """
    tensors = tree.apply(lambda it: torch.from_numpy(it[:0].copy()).new_empty(steps, *it.shape), columns)
    pairs = list(zip(map(Tensor.numpy, tree.leaves(tensors)), tree.leaves(columns), strict=True))

    def write(time: int) -> None:
        for rows, column in pairs:
            rows[time] = column

    return tensors, write
