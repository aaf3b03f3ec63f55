"""The buffer contract: which rows stay, and which are sampled."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.columns import Columns
from rlharness.core.errors import InputError, RunError
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class BufferConfig:
    """A buffer's size is no option of its own, but of the algorithm: algo.buffer_size."""


class Buffer(nn.Module, ABC):
    """Holds up to `capacity` rows of any tree of tensors. A subclass gives `place`, and perhaps `draw`."""

    keeps_newest: ClassVar[bool] = False
    """Whether it drops its oldest rows. Those that stay then share observations, and take less room."""

    draws_ahead: int = sys.maxsize
    """How many batches may be drawn before `prioritize` has heard of the first."""

    def __init__(self, config: Any, capacity: int, device: torch.device | str = "cpu") -> None:
        super().__init__()
        if capacity < 1:
            raise InputError(f"a buffer needs room for at least one row, not {capacity}.")
        self.config, self.capacity, self.device = config, capacity, torch.device(device)
        self.columns = Columns(capacity, self.device)
        self.offered = 0  # rows so far, kept or not

    @abstractmethod
    def place(self, arrival: Tensor, generator: torch.Generator | None) -> Tensor:
        """The slot for each new row, or -1 to drop it. `arrival` numbers all rows ever offered, from 0.

        Empty slots must be taken in order. Of two rows with one slot, the later stays.
        """

    def draw(self, shape: tuple[int, int], generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """The slots of [batches, rows] samples, and their importance weights."""
        slots = torch.randint(len(self), shape, generator=generator, device=self.device)
        return slots, torch.ones(shape, device=self.device)

    def prioritize(self, slots: Tensor, error: Tensor) -> None:
        """Hear how large an error each sampled row gave."""

    def schedule(self, progress: float) -> None:
        """Called before each iteration. `progress` runs from 0 to 1."""

    def __len__(self) -> int:
        return self.columns.used

    @property
    def full(self) -> bool:
        return len(self) == self.capacity

    def reset(self) -> None:
        self.columns.clear()
        self.offered = 0

    def insert(self, rows: Batch, generator: torch.Generator | None = None) -> None:
        """Offer [count, ...] rows. The first set the layout."""
        rows = tree.apply(lambda leaf: torch.as_tensor(leaf, device=self.device), rows)
        for key in rows.keys() & {"slot", "weight"}:
            raise RunError(f"a buffer cannot store the key {key}, which it adds to each sample.")
        lengths = {len(leaf) if leaf.ndim else None for leaf in tree.leaves(rows)}
        if len(lengths) != 1 or (count := lengths.pop()) is None:
            shapes = {name: list(leaf.shape) for name, leaf in tree.named(rows).items()}
            raise RunError(f"a buffer takes tensors with one first axis in common, not {shapes}.")
        arrival = torch.arange(self.offered, self.offered + count, device=self.device)
        self.columns.expect_fit({"arrival": arrival, "rows": rows})
        slots, source = self.place(arrival, generator).sort(stable=True)
        stays = (slots >= 0) & (slots.diff(append=slots.new_tensor([-1])) != 0)
        slots, source = slots[stays], source[stays]
        if len(slots) and int(slots[-1]) >= min(self.capacity, len(self) + int((slots >= len(self)).sum())):
            raise RunError(
                f"{type(self).__name__}.place gave slot {int(slots[-1])}, past the first empty one."
            )
        self.columns.write(slots, tree.gather({"arrival": arrival, "rows": rows}, source))
        self.offered += count

    def sample(self, size: int, generator: torch.Generator | None = None, batches: int = 1) -> Batch:
        """[batches, size, ...] rows, with replacement, and the `slot` and importance `weight` of each."""
        if not len(self):
            raise RunError("an empty buffer cannot be sampled.")
        slots, weight = self.draw((batches, size), generator)
        if not 0 <= int(slots.min()) <= int(slots.max()) < len(self):
            raise RunError(f"{type(self).__name__}.draw gave a slot outside the {len(self)} that are filled.")
        return tree.gather(self.stored(), slots) | {"slot": slots, "weight": weight}

    def stored(self) -> Batch:
        """Views of the rows, by slot."""
        return self.columns.written().get("rows", {})

    def contents(self) -> Batch:
        """Copies of the rows, oldest first."""
        return tree.gather(self.stored(), self.columns.written()["arrival"].argsort()) if len(self) else {}
