"""What an agent takes from a Gymnasium environment's `info`: the action mask, and the keys of env.info."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlharness.core import masks
from rlharness.core.errors import InputError, RunError, suggest
from rlharness.core.info import STEERING, spaces_of
from rlharness.core.spaces import Layout, Space


class InfoKeys(NamedTuple):
    inputs: Sequence[str]
    mask: bool


class Extras(NamedTuple):
    info: Layout
    mask: masks.MaskLayout | None
    obeys: bool  # whether a mask would apply, if there were one

    @classmethod
    def find(cls, first_info: Mapping[str, Any], keys: InfoKeys, action_space: Space) -> "Extras":
        """Gymnasium declares no space for `info`, so it is taken from that of a first reset."""
        for key in keys.inputs:
            if key in STEERING:
                raise InputError(f"env.info cannot hold {key}, which is a name for steering exploration.")
            if key not in first_info:
                raise InputError(
                    f"env.info names {key}, which the info of reset lacks. {suggest(key, first_info)}"
                )
        info = Layout(spaces.Dict(spaces_of({key: first_info[key] for key in keys.inputs})), "info")
        mask = masks.MaskLayout(action_space)
        obeys = keys.mask and mask.size > 0
        return cls(info, mask if obeys and masks.KEY in first_info else None, obeys)

    def forms(self) -> list[tuple[Any, tuple[int, ...]]]:
        """The dtype and shape of each array: those of the info, and last the mask."""
        mask = [(np.bool_, (self.mask.size,))] if self.mask else []
        return [*((leaf.dtype, leaf.shape) for leaf in self.info.leaves), *mask]

    def at_reset(self, info: Mapping[str, Any]) -> list[np.ndarray]:
        return [*self.info.arrays(info), *self.mask_in(info)]

    def at_step(self, info: Mapping[str, Any], before: list[np.ndarray], is_last: bool) -> list[np.ndarray]:
        if (
            is_last and self.mask and masks.KEY not in (info or ())
        ):  # no action is taken, so it may be left out
            info = {masks.KEY: np.ones(self.mask.size)}
        mask = self.mask_in(info)
        return [*before[:-1], *mask] if mask else before

    def mask_in(self, info: Mapping[str, Any]) -> list[np.ndarray]:
        if self.obeys and (masks.KEY in (info or ())) != bool(self.mask):
            raise RunError(
                f"{masks.KEY} must be in the info of every reset and step, or of none. To ignore it, set "
                "env.mask_actions=false."
            )
        return [self.mask.array(info[masks.KEY])] if self.mask else []
