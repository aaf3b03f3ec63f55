"""Prioritised replay (Schaul et al., 2016), in its proportional form."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rlharness.buffers.sum_tree import SumTree
from rlharness.buffers.uniform import Uniform
from rlharness.core.buffer import BufferConfig
from rlharness.core.options import option


@dataclass(frozen=True)
class PrioritisedConfig(BufferConfig):
    alpha: float = option(0.6, at_least=0, at_most=1, help="0 samples evenly, 1 in proportion to the error.")
    beta: float = option(
        0.4, at_least=0, at_most=1, help="How far weights undo the bias. It rises to 1 at schedule_steps."
    )
    floor: float = option(1e-6, above=0, help="Added to each error, so that every row has a chance.")
    draws_ahead: int = option(8, at_least=1, help="Batches drawn between two updates of the priorities.")


class Prioritised(Uniform):
    """Keeps the newest rows, and samples those with large errors more often."""

    def __init__(self, config: PrioritisedConfig, capacity: int, device: torch.device | str = "cpu") -> None:
        super().__init__(config, capacity, device)
        self.draws_ahead, self.beta = config.draws_ahead, config.beta
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.priorities = SumTree(self.capacity, self.device)
        self.highest = 1.0  # so far. A new row gets it, so that it is soon seen.

    def schedule(self, progress: float) -> None:
        self.beta = self.config.beta + (1 - self.config.beta) * progress

    def place(self, arrival: Tensor, generator: torch.Generator | None) -> Tensor:
        slots = super().place(arrival, generator)
        self.priorities.set(slots, torch.full_like(slots, self.highest, dtype=torch.float64))
        return slots

    def draw(self, shape: tuple[int, int], generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """weight = chance ** -beta, scaled so that the largest of a batch is 1."""
        slots, priority = (it.view(shape) for it in self.priorities.draw(shape[0] * shape[1], generator))
        return slots, ((priority.amin(1, keepdim=True) / priority) ** self.beta).float()

    def prioritize(self, slots: Tensor, error: Tensor) -> None:
        priority = (error.detach().abs().double().flatten() + self.config.floor) ** self.config.alpha
        self.priorities.set(slots.flatten(), priority)
        self.highest = max(self.highest, float(priority.max()))
