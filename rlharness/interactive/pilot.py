"""Runs an agent on observations as a user has them, and carries its memory between calls."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.errors import InputError, RunError
from rlharness.core.info import info_rows
from rlharness.core.spaces import Layout
from rlharness.core.streams import preserved_globals, seed_host_globals
from rlharness.core.tree import Batch


class Pilot:
    def __init__(self, agent: Agent, generator: torch.Generator) -> None:
        self.agent, self.generator, self.device = agent, generator, generator.device
        self.obs = Layout(agent.task.observation_space)
        self.forget({})

    def forget(self, info: Mapping[str, Any]) -> None:
        self.given, self.rows = dict(info), 0
        self.kept: Batch = {}  # state, is_first and info, once the number of rows is known

    def restart(self, which: Any, info: Mapping[str, Any]) -> None:
        """Begin new episodes in some rows, given by flags or by indices."""
        if not self.rows:
            self.forget(self.given | dict(info))
            return
        index, rows = np.asarray(which), np.zeros(self.rows, bool)
        try:
            rows[index if index.size else []] = True
        except IndexError as error:
            raise InputError(f"rows must be {self.rows} flags, or indices below {self.rows}.") from error
        flags, kept = torch.from_numpy(rows).to(self.device), self.kept["info"]
        new = self.info(info)
        kept |= tree.where(flags, new, tree.apply(torch.zeros_like, new) | kept)
        self.kept["is_first"] = self.kept["is_first"] | flags

    def info(self, given: Mapping[str, Any]) -> Batch:
        return tree.apply(
            lambda leaf: leaf.to(self.device), info_rows(given, self.agent.task.info_space, self.rows)
        )

    def begin(self, rows: int) -> None:
        if self.rows and (self.kept["state"] or self.kept["info"]):
            raise InputError(
                f"the agent is in {self.rows} episodes, but got {rows} observations. Call reset first."
            )
        if missing := self.agent.task.info_space.keys() - self.given.keys():
            raise InputError(
                f"the agent needs info.{min(missing)}. Give it as in reset(info={{'{min(missing)}': ...}})."
            )
        self.rows = rows
        try:
            info, is_first = self.info(self.given), torch.ones(rows, dtype=torch.bool, device=self.device)
            state = self.seeded(lambda: self.agent.initial_state(is_first, info))
        except BaseException:
            self.rows = 0
            raise
        self.kept = {"state": state, "is_first": is_first, "info": info}
        self.going_on = torch.zeros_like(is_first)

    def seeded(self, function: Callable[[], Any]) -> Any:
        """Call code that may draw from the global generators, so that `generator` decides its draws."""
        with preserved_globals():
            seed_host_globals(int(torch.randint(2**62, (), generator=self.generator, device=self.device)))
            return function()

    def inputs(self, obs: Any, action_mask: Any) -> tuple[Batch, bool]:
        """The agent's inputs, and whether `obs` was a single observation."""
        try:
            arrays, is_single = self.arrays(obs)
            seen = {"obs": self.obs.tensors(arrays, self.device)}
            if action_mask is not None and self.agent.head.choices:
                seen[masks.KEY] = self.mask([action_mask] if is_single else action_mask, len(arrays[0]))
            elif self.agent.takes_mask:
                raise RunError(f'the agent was trained with masks. Give {masks.KEY}=info["{masks.KEY}"].')
            if (legal := self.agent.legal(seen["obs"], seen.get(masks.KEY))) is not None:
                self.agent.masks.expect_a_choice(legal)
        except RunError as error:
            raise InputError(str(error)) from None
        if len(arrays[0]) != self.rows:
            self.begin(len(arrays[0]))
        return seen | self.kept, is_single

    def arrays(self, obs: Any) -> tuple[list[np.ndarray], bool]:
        layout = self.obs
        if (
            isinstance(obs, list)
            and obs
            and isinstance(obs[0], Mapping | tuple)
            and isinstance(layout.tree, dict)
        ):
            arrays, is_single = list(map(np.stack, zip(*map(layout.arrays, obs), strict=True))), False
        else:
            arrays = [layout.array(obs, leaf) for leaf in layout.leaves]
            is_single = arrays[0].ndim <= len(layout.leaves[0].space.shape)
            layout.expect_shapes(arrays, () if is_single else arrays[0].shape[:1])
        for array, leaf in zip(arrays, layout.leaves, strict=True):
            layout.expect_encodable(array, leaf)
        if not (is_single or len(arrays[0])):
            raise RunError("the batch of observations is empty.")
        return [array[None] for array in arrays] if is_single else arrays, is_single

    def mask(self, given: Any, rows: int) -> Tensor:
        if not (isinstance(given, np.ndarray | list | tuple | Tensor) and len(given) == rows):
            raise RunError(f"{masks.KEY} must hold one mask for each of the {rows} observations.")
        return torch.from_numpy(np.stack([self.agent.masks.array(one) for one in given])).to(self.device)

    def advance(self, next_state: Batch) -> None:
        self.kept["state"], self.kept["is_first"] = next_state, self.going_on
