"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from dataclasses import dataclass

import torch
from torch import Tensor

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.BufferConfig):
    kept_share: float = rlharness.option(0.1, at_least=0, below=1, help="Share of it that is never replaced.")


class ExampleBuffer(rlharness.Buffer):
    """Keeps its first rows for good, and the newest beside them. Define `draw` to sample unevenly."""

    def place(self, arrival: Tensor, generator: torch.Generator | None) -> Tensor:
        """The slot for each new row. `arrival` numbers all rows so far."""
        kept = int(self.config.kept_share * self.capacity)
        return torch.where(arrival < kept, arrival, kept + (arrival - kept) % (self.capacity - kept))


@rlharness.hookimpl
def rlharness_buffers() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleBuffer)]
