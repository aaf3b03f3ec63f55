"""Storage for many rows, which is saved and restored without a second copy of them."""

from typing import Any

import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.errors import RunError
from rlharness.core.tree import Tree

PIECE_BYTES = 2**26  # large enough for the allocator to hand each piece back to the system


class Columns:
    """Room for `capacity` rows of a tree of tensors. The first rows set the shapes and dtypes."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.capacity, self.device = capacity, device
        self.clear()

    def clear(self) -> None:
        self.data: Tree = None
        self.used = 0  # no slot from here on has been written

    def expect_fit(self, rows: Tree) -> None:
        if self.data is not None and forms(rows) != forms(self.data):
            raise RunError(f"rows of {forms(rows)} cannot be stored with rows of {forms(self.data)}.")

    def write(self, slots: Tensor, rows: Tree) -> None:
        """No slot may appear twice."""
        if self.data is None:
            self.data = tree.apply(self.new_column, rows)
        if len(slots):
            tree.apply(lambda column, leaf: column.index_copy_(0, slots, leaf.detach()), self.data, rows)
            self.used = max(self.used, int(slots.max()) + 1)

    def read(self, slots: Tensor) -> Tree:
        return tree.gather(self.data, slots)

    def written(self) -> Tree:
        """Views of the slots below `used`."""
        return {} if self.data is None else tree.apply(lambda column: column[: self.used], self.data)

    def new_column(self, like: Tensor) -> Tensor:
        """On a CPU it takes memory only as it is written."""
        return torch.empty(self.capacity, *like.shape[1:], dtype=like.dtype, device=self.device)

    def state_dict(self) -> dict[str, Any]:
        def pieces(column: Tensor) -> list[Tensor]:
            rows = max(1, PIECE_BYTES * self.used // max(1, column.nbytes))
            return [piece.cpu() for piece in column.split(rows)]

        return {"used": self.used, "pieces": tree.apply(pieces, self.written())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """It takes each piece out of `state`, and so frees it, as soon as it is copied."""

        def column(pieces: list[Tensor]) -> Tensor:
            whole, end = self.new_column(pieces[0]), state["used"]
            while pieces:
                whole[end - len(pieces[-1]) : end] = pieces[-1]
                end -= len(pieces.pop())
            return whole

        if state["used"] > self.capacity:
            raise RunError(f"the checkpoint has {state['used']:,} rows for a buffer of {self.capacity:,}.")
        self.clear()
        if state["used"]:
            self.data, self.used = tree.apply(column, state["pieces"]), state["used"]


def forms(rows: Tree) -> dict[str, tuple[torch.dtype, tuple[int, ...]]]:
    return {name: (leaf.dtype, tuple(leaf.shape[1:])) for name, leaf in tree.named(rows).items()}
