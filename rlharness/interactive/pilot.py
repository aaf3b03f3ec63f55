"""Turns observations as a user has them into an agent's inputs, and keeps its memory between calls."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.errors import InputError, RunError
from rlharness.core.info import expect_known, info_rows
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams, preserved_globals
from rlharness.core.tree import Batch
from rlharness.interactive.runtime import as_arrays, as_tensors


class Pilot:
    """All that it keeps and returns is NumPy arrays."""

    def __init__(self, agent: Agent, device: torch.device, streams: Streams) -> None:
        self.agent, self.device, self.obs = agent, device, Layout(agent.task.observation_space)
        self.seed(streams)
        self.forget({})

    def seed(self, streams: Streams) -> None:
        self.generator, self.streams = streams.generator(device=self.device), streams
        self.draws = Counter[str]()

    def forget(self, info: Mapping[str, Any]) -> None:
        expect_known(info, self.agent.task.info_space)
        self.given, self.rows = dict(info), 0
        self.waiting: list[tuple[Any, dict[str, Any]]] = []  # restarts that came before the first step
        self.kept: Batch = {}  # state, is_first and info, once the number of rows is known

    def restart(self, which: np.ndarray, info: Mapping[str, Any]) -> None:
        """Begin new episodes in some rows, given by flags or by indices."""
        are_indices = which.dtype.kind in "iu" and len(np.unique(which)) == which.size
        if which.size and not (which.dtype == bool or are_indices):
            raise InputError(f"rows must be booleans, or indices without repeats, not {which}.")
        if not self.rows:
            self.waiting.append((which.copy(), dict(info)))
            return
        flags = np.zeros(self.rows, bool)
        try:
            flags[which if which.size else []] = True
        except IndexError as error:
            raise InputError(f"rows must be {self.rows} flags, or indices below {self.rows}.") from error
        for key, new in self.info(info, self.rows).items():
            self.kept["info"].setdefault(key, np.zeros_like(new))[flags] = new[flags]
        self.kept["is_first"] = self.kept["is_first"] | flags

    def info(self, given: Mapping[str, Any], rows: int) -> Batch:
        return as_arrays(info_rows(given, self.agent.task.info_space, rows))

    def begin(self, rows: int) -> None:
        if self.rows and (self.kept["state"] or self.kept["info"]):
            raise InputError(
                f"the agent is in {self.rows} episodes, but got {rows} observations. Call reset first."
            )
        if missing := sorted(self.agent.task.info_space.keys() - self.given.keys()):
            raise InputError(
                f"the agent needs info.{missing[0]}. Give it by reset(info={{{missing[0]!r}: ...}})."
            )
        start = {"is_first": np.ones(rows, bool), "info": self.info(self.given, rows)}
        state = self.seeded(
            "start", lambda: self.agent.initial_state(*as_tensors(start, self.device).values())
        )
        self.kept, self.rows, self.going_on = start | {"state": as_arrays(state)}, rows, np.zeros(rows, bool)
        while self.waiting:
            self.restart(*self.waiting.pop(0))

    def seeded(self, purpose: str, function: Callable[[], Any]) -> Any:
        """Call code that may draw from the global generators, with those on a stream of their own."""
        self.draws[purpose] += 1
        with preserved_globals():
            self.streams.seed_globals(purpose, self.draws[purpose])
            return function()

    def inputs(self, obs: Any, action_mask: Any) -> tuple[Batch, bool]:
        """The agent's inputs, and whether `obs` was a single observation."""
        try:
            arrays, is_single = self.arrays(obs)
            seen, rows = {"obs": tree.rebuild(self.obs.tree, iter(arrays))}, len(arrays[0])
            if isinstance(action_mask, bool):
                raise RunError(
                    "the second argument is an action mask. predict is greedy, and sample explores."
                )
            if action_mask is not None and self.agent.head.choices:
                seen[masks.KEY] = self.mask([action_mask] if is_single else action_mask, rows)
            elif self.agent.takes_mask:
                raise RunError(f'the agent was trained with masks. Give {masks.KEY}=info["{masks.KEY}"].')
            legal = seen.get(masks.KEY)
            if self.agent.mask_in_obs:
                given = as_tensors(seen, torch.device("cpu"))
                legal = as_arrays(self.agent.legal(given["obs"], given.get(masks.KEY)))
            if legal is not None:
                self.agent.masks.expect_a_choice(legal)
        except RunError as error:
            is_pair = isinstance(obs, tuple) and len(obs) == 2 and isinstance(obs[1], dict)
            raise InputError(f"{error}{' Is it the (obs, info) pair of reset?' * is_pair}") from None
        if rows != self.rows:
            self.begin(rows)
        return seen | self.kept, is_single

    def arrays(self, obs: Any) -> tuple[list[np.ndarray], bool]:
        layout, is_single, first = self.obs, False, obs[0] if isinstance(obs, list) and obs else None
        if isinstance(first, dict | tuple) and isinstance(layout.tree, dict):
            arrays = list(map(np.stack, zip(*map(layout.arrays, obs), strict=True)))
        else:
            arrays = layout.arrays(obs, None)
            is_single = arrays[0].ndim == len(layout.leaves[0].shape)
        layout.expect_encodable(arrays)
        if not (is_single or len(arrays[0])):
            raise RunError("the batch of observations is empty.")
        return [array[None] for array in arrays] if is_single else arrays, is_single

    def mask(self, given: Any, rows: int) -> np.ndarray:
        if isinstance(given, Mapping) or not hasattr(given, "__len__") or len(given) != rows:
            raise RunError(f"{masks.KEY} must hold one mask for each of the {rows} observations.")
        return np.array([self.agent.masks.array(one) for one in given])

    def advance(self, next_state: Batch) -> None:
        if next_state:  # in the order of the first state, because a graph takes its inputs by position
            self.kept["state"] = tree.apply(lambda _, leaf: leaf, self.kept["state"], next_state)
        self.kept["is_first"] = self.going_on
