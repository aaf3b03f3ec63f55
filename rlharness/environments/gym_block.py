"""Neighbouring rows of a batch of Gymnasium environments, which one process steps."""

import mmap
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from rlharness.core import masks, tree
from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.sources import source_digests
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.environments.gym_extras import Extras, InfoKeys
from rlharness.environments.gym_layers import Env, is_stock, own_layers, picture_of, time_limit, wrappers_of
from rlharness.environments.gym_row import GymRow, Outcome, split_actions


class Forms(NamedTuple):
    obs: Layout
    actions: Layout
    extras: Extras


class Facts(NamedTuple):
    forms: Forms
    time_limit: int | None
    wrappers: tuple[str, ...]
    sources: dict[str, str]
    is_stock: bool
    details: Any  # what the batch's class wants to know of an environment


class Table:
    """The `span` rows of the arrays that cross between the batch and its blocks, in a shared file."""

    def __init__(self, forms: Forms, rows: int, memory: IO[bytes], span: range) -> None:
        obs = [(leaf.dtype, leaf.shape) for leaf in forms.obs.leaves]
        actions = [(leaf.space.dtype, leaf.shape) for leaf in forms.actions.leaves]
        groups = {"obs": obs, "next_obs": obs, "action": actions, "extra": forms.extras.forms()}
        groups["next_extra"] = groups["extra"]
        outcome = [(name, np.float32 if it is float else it) for name, it in Outcome.__annotations__.items()]
        fields: list[Any] = [("outcome", outcome), ("valid", bool), ("is_first", bool)]
        fields += [(f"{name}{index}", form) for name in groups for index, form in enumerate(groups[name])]
        record = np.dtype(fields, align=True)
        memory.seek(0)
        memory.write(bytes(size := rows * record.itemsize))  # on a full disk, a sparse file would crash later
        memory.flush()
        records = np.frombuffer(mmap.mmap(memory.fileno(), size), record)[span.start : span.stop]
        self.outcome, self.valid, self.is_first = records["outcome"], records["valid"], records["is_first"]
        self.obs, self.next_obs, self.action, self.extra, self.next_extra = (
            [records[f"{name}{index}"] for index in range(len(group))] for name, group in groups.items()
        )


class Columns(NamedTuple):
    """The table's arrays, as `observe` and `step` return them."""

    seen: Batch
    stepped: Batch


def columns_of(table: Table, facts: Facts) -> Columns:
    obs, _, extras = facts.forms
    seen = {"obs": tree.rebuild(obs.tree, iter(table.obs)), "is_first": table.is_first}
    stepped = {"next_obs": tree.rebuild(obs.tree, iter(table.next_obs))}
    stepped |= {name: table.outcome[name] for name in ("reward", "terminated", "truncated")}
    stepped["valid"] = table.valid
    if extras.mask:
        seen[masks.KEY], stepped[masks.NEXT_KEY] = table.extra[-1], table.next_extra[-1]
    if extras.info.leaves:
        seen["info"] = tree.rebuild(extras.info.tree, iter(table.extra))
    if facts.wrappers:
        stepped |= {name: table.outcome[name] for name in ("score", "life_lost")}
    return Columns(seen, stepped)


class GymBlock:
    def __init__(
        self,
        make: Callable[[], Env],
        examine: Callable[[Env], Any],
        info_keys: InfoKeys,
        origins: Sequence[Any],
        streams: Streams,
        rows: int,
        memory: IO[bytes],
        span: range,
    ) -> None:
        self.examine, self.origins, self.span, self.rows = examine, origins, span, list[GymRow]()
        try:
            self.rows.extend(GymRow(make, streams.child(index)) for index in span)
            self.forms = forms_of(self.rows[0], info_keys)
            self.table = Table(self.forms, rows, memory, span)
        except BaseException:
            self.close()
            raise
        for row in self.rows:
            row.layout, row.actions, row.extras = self.forms

    def describe(self) -> Facts:
        env = self.rows[0].env
        sources = source_digests([*self.origins, *map(type, own_layers(env))])
        return Facts(self.forms, time_limit(env), wrappers_of(env), sources, is_stock(env), self.examine(env))

    def reset(self) -> None:
        for index, row in enumerate(self.rows):
            row.start()
            self.show(index, row)

    def step(self, restart: bool) -> None:
        table = self.table
        for index, action in enumerate(split_actions(table.action, self.forms.actions)):
            row = self.rows[index]
            table.valid[index] = row.running
            table.outcome[index] = row.step(action) if row.running else Outcome()
            for column, array in zip(table.next_obs + table.next_extra, row.obs + row.extra, strict=True):
                column[index] = array
            if restart and not row.running:
                row.start()
            self.show(index, row)

    def show(self, index: int, row: GymRow) -> None:
        self.table.is_first[index] = row.elapsed == 0
        for column, array in zip(self.table.obs + self.table.extra, row.obs + row.extra, strict=True):
            column[index] = array

    def render(self) -> tuple[np.ndarray | None, float] | None:
        return picture_of(self.rows[0].env) if 0 in self.span else None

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
        while self.rows:
            self.rows.pop().env.close()


def forms_of(row: GymRow, info_keys: InfoKeys) -> Forms:
    env = row.env
    obs, actions = Layout(env.observation_space), Layout(env.action_space, "action")
    if not actions.leaves:
        raise InputError(f"the action space, {env.action_space}, holds no numbers.")
    return Forms(obs, actions, Extras.find(row.peek(), info_keys, env.action_space))
