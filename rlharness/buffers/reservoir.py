import torch
from torch import Tensor

from rlharness.core.buffer import Buffer


class Reservoir(Buffer):
    """Keeps an even sample of all the rows that it was ever offered (Vitter, 1985)."""

    def place(self, arrival: Tensor, generator: torch.Generator | None) -> Tensor:
        lots = torch.randint(2**62, arrival.shape, generator=generator, device=self.device) % (arrival + 1)
        return torch.where(arrival < self.capacity, arrival, torch.where(lots < self.capacity, lots, -1))
