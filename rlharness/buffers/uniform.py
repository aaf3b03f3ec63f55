import torch
from torch import Tensor

from rlharness.core.buffer import Buffer


class Uniform(Buffer):
    """Keeps the newest rows, and samples them evenly."""

    keeps_newest = True

    def place(self, arrival: Tensor, generator: torch.Generator | None) -> Tensor:
        return arrival % self.capacity
