"""Neighbouring rows of a batch of Gymnasium environments, which one process steps."""

import mmap
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import gymnasium
import numpy as np

from rlharness.core.errors import RunError, describe
from rlharness.core.sources import source_files
from rlharness.core.spaces import LEAVES, Layout, Space
from rlharness.core.streams import Streams
from rlharness.environments.gym_layers import is_stock, own_layers
from rlharness.environments.gym_row import GymRow, split_actions


class Facts(NamedTuple):
    observation_space: Space
    action_space: Space
    time_limit: int | None
    sources: dict[str, str]
    is_stock: bool


class Table:
    """The `span` rows of the arrays that cross between the batch and its blocks, in a shared file."""

    def __init__(self, layout: Layout, actions: Space, rows: int, memory: IO[bytes], span: range) -> None:
        leaves = [(dtype, space.shape) for _, space, dtype in layout.leaves]
        # Any other kind of action gets a placeholder, so that the algorithm can refuse it in its own words.
        action = (actions.dtype, actions.shape) if isinstance(actions, LEAVES) else np.bool_
        forms: dict[str, Any] = {"action": action, "reward": np.float32}
        forms |= dict.fromkeys(("terminated", "truncated", "valid", "is_first"), np.bool_)
        forms |= {f"{name}{index}": leaf for name in ("obs", "next") for index, leaf in enumerate(leaves)}
        record = np.dtype(list(forms.items()), align=True)
        memory.seek(0)
        memory.write(bytes(size := rows * record.itemsize))  # on a full disk, a sparse file would crash later
        memory.flush()
        records = np.frombuffer(mmap.mmap(memory.fileno(), size), record)[span.start : span.stop]
        self.action, self.reward = records["action"], records["reward"]
        self.terminated, self.truncated = records["terminated"], records["truncated"]
        self.valid, self.is_first = records["valid"], records["is_first"]
        self.obs = [records[f"obs{index}"] for index in range(len(leaves))]
        self.next_obs = [records[f"next{index}"] for index in range(len(leaves))]


class GymBlock:
    def __init__(
        self,
        make: Callable[[], gymnasium.Env[Any, Any]],
        streams: Streams,
        span: range,
        rows: int,
        memory: IO[bytes],
    ) -> None:
        self.span = span
        self.rows = [GymRow(make, streams.child(index)) for index in span]
        self.action_space = self.rows[0].env.action_space
        self.table = Table(self.rows[0].layout, self.action_space, rows, memory, span)

    def describe(self, modules: list[str]) -> Facts:
        env = self.rows[0].env
        limit = env.spec.max_episode_steps if env.spec else None
        sources = source_files([*modules, *(type(layer).__module__ for layer in own_layers(env))])
        return Facts(env.observation_space, env.action_space, limit, sources, is_stock(env))

    def reset(self) -> None:
        for index, row in enumerate(self.rows):
            row.start()
            self.show(index, row)

    def step(self, restart: bool) -> None:
        table = self.table
        for index, action in enumerate(split_actions(table.action, self.action_space)):
            row = self.rows[index]
            table.valid[index] = row.running
            outcome = row.step(action) if row.running else (0.0, False, False)
            table.reward[index], table.terminated[index], table.truncated[index] = outcome
            for column, array in zip(table.next_obs, row.obs, strict=True):
                column[index] = array
            if restart and not row.running:
                row.start()
            self.show(index, row)

    def show(self, index: int, row: GymRow) -> None:
        self.table.is_first[index] = row.elapsed == 0
        for column, array in zip(self.table.obs, row.obs, strict=True):
            column[index] = array

    def save(self) -> list[dict[str, Any]]:
        return [row.save() for row in self.rows]

    def load(self, states: list[dict[str, Any]]) -> list[str]:
        """Takes the states of the whole batch. Returns why rows could not be restored, having tried all."""
        failures = []
        for index, row in enumerate(self.rows):
            try:
                row.load(states[self.span[index]])
                self.show(index, row)
            except Exception as error:
                failures.append(
                    describe(error) if isinstance(error, RunError) else f"it raised {describe(error)}"
                )
        return failures

    def close(self) -> None:
        for row in self.rows:
            row.env.close()
