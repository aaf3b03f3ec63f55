"""Each observation once, however many transitions and frame histories refer to it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.columns import Columns
from rlharness.core.tree import Tree

SLACK = 32  # a sweep finds room for one in this many observations, so its cost for each is constant


class Observations:
    """Gives each observation a number. Once nothing refers to a number, it is given out again."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        """If `capacity` falls short, it adds blocks, so that nothing has to be copied."""
        self.device = device
        self.blocks = [Columns(capacity, device)]
        self.free = torch.zeros(0, dtype=torch.int64, device=device)

    def reserve(self, count: int, in_use: Callable[[], Iterable[Tensor]]) -> None:
        """Make room to `add` this many. `in_use` gives every number that is still referred to."""
        if len(self.free) >= count:
            return
        capacity = sum(block.capacity for block in self.blocks)
        wanted = max(count, capacity // SLACK)
        extra = 4 * wanted
        is_free = torch.ones(capacity + extra, dtype=torch.bool, device=self.device)
        for numbers in in_use():
            is_free.index_fill_(0, numbers.flatten(), False)
        self.free = is_free.nonzero()[:wanted, 0].clone()
        if self.free[-1] >= capacity:
            self.blocks.append(Columns(extra, self.device))

    def add(self, rows: Tree) -> Tensor:
        count = len(tree.leaves(rows)[0])
        numbers, self.free = self.free[:count], self.free[count:]
        for block, which, slots in self.locate(numbers):
            block.expect_fit(rows)
            block.write(slots, tree.gather(rows, which))
        return numbers

    def read(self, numbers: Tensor) -> Tree:
        if len(self.blocks) == 1:
            return self.blocks[0].read(numbers)
        rows = self.blocks[0].read(torch.zeros_like(numbers.flatten()))
        for block, which, slots in self.locate(numbers.flatten()):
            for leaf, found in zip(tree.leaves(rows), tree.leaves(block.read(slots)), strict=True):
                leaf[which] = found
        return tree.unflatten(rows, numbers.shape)

    def locate(self, numbers: Tensor) -> Iterator[tuple[Columns, Tensor, Tensor]]:
        """Each block that holds some of the numbers, with their places in `numbers` and in the block."""
        for block in self.blocks:
            if len(which := ((numbers >= 0) & (numbers < block.capacity)).nonzero()[:, 0]):
                yield block, which, numbers[which]
            numbers = numbers - block.capacity

    def state_dict(self) -> dict[str, Any]:
        return {"free": self.free, "blocks": [(block.capacity, block.state_dict()) for block in self.blocks]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.free = state["free"].to(self.device)
        self.blocks = [Columns(capacity, self.device) for capacity, _ in state["blocks"]]
        for block, (_, saved) in zip(self.blocks, state["blocks"], strict=True):
            block.load_state_dict(saved)
