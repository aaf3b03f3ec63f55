"""Action masks. As a tensor, a mask is one flag for each choice of each discrete part of the action."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlharness.core.errors import RunError
from rlharness.core.spaces import Layout, Space, choices
from rlharness.core.tree import Tree

KEY = "action_mask"
NEXT_KEY = "next_action_mask"


class MaskLayout:
    def __init__(self, action_space: Space) -> None:
        self.actions = Layout(action_space, "action")
        counts = np.array([count for leaf in self.actions.leaves for count in choices(leaf.space)[0]], int)
        self.size, self.starts = int(counts.sum()), counts.cumsum() - counts

    def array(self, mask: Any) -> np.ndarray:
        """One mask, given flat, or in tuples and dicts like those of the action space."""
        flat = np.concatenate([*map(np.ravel, self.pieces(mask)), np.zeros(0, bool)])
        if flat.size != self.size:
            raise RunError(self.misfit(flat.size))
        if not (flat >= 0).all():
            raise RunError(f"{KEY} must be 1 for a legal choice and 0 for another, not a value to add.")
        return flat.astype(bool)

    def pieces(self, mask: Any) -> list[Any]:
        return in_order(mask, self.actions.tree)

    def misfit(self, size: int) -> str:
        return (
            f"{KEY} has {size} entries, but needs one for each of the {self.size} choices in "
            f"{self.actions.space}. To ignore it, set env.mask_actions=false."
        )

    def expect_a_choice(self, legal: np.ndarray) -> None:
        """`legal` is [rows, size]."""
        if not np.logical_or.reduceat(legal, self.starts, 1).all():
            raise RunError(f"an {KEY} leaves no legal action. It must allow one, such as doing nothing.")


def in_order(mask: Any, actions: Tree) -> list[Any]:
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        is_tuple = isinstance(actions, dict) and list(actions) == list(map(str, range(len(mask))))
        mask, actions = dict(enumerate(mask)), actions if is_tuple else None
    if not isinstance(mask, Mapping):
        return [] if mask is None else [mask]
    parts = {str(key): part for key, part in mask.items()}
    wanted = actions if isinstance(actions, dict) else dict.fromkeys(parts)
    return [piece for key in wanted for piece in in_order(parts.get(key), wanted[key])]
