from dataclasses import dataclass

import torch
from torch import Tensor

from rlharness import BufferConfig, option
from rlharness.buffers import Uniform


@dataclass(frozen=True)
class RecentConfig(BufferConfig):
    power: float = option(2.0, at_least=1, help="1 samples evenly. At 2, half come from the newest quarter.")


class Recent(Uniform):
    """Keeps the newest rows, and samples the newer of them more often."""

    def draw(self, shape: tuple[int, int], generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        share = torch.rand(shape, generator=generator, device=self.device, dtype=torch.float64)
        age = (share**self.config.power * len(self)).long()
        return (self.offered - 1 - age) % self.capacity, torch.ones(shape, device=self.device)
