"""Samples in proportion to weights that keep changing, in time that grows with the log of their number."""

import math

import torch
from torch import Tensor, nn

FAN = 32  # children of a node. A level costs several calls into torch, so the tree is wide and shallow.


class SumTree(nn.Module):
    """Each level is [nodes, FAN], from the leaves up. An entry holds the sum of a row of the level below."""

    def __init__(self, size: int, device: torch.device) -> None:
        super().__init__()
        while not self.levels() or size > 1:
            size = math.ceil(size / FAN)
            level = torch.zeros(size, FAN, dtype=torch.float64, device=device)
            self.register_buffer(f"level{len(self.levels())}", level)

    def levels(self) -> list[Tensor]:
        return list(self.buffers())

    def set(self, index: Tensor, weight: Tensor) -> None:
        """Of several weights for one index, the largest counts. Sums are taken anew, so no error adds up."""
        for level in self.levels():
            level.view(-1).scatter_reduce_(0, index, weight, "amax", include_self=False)
            index = index // FAN
            weight = level.index_select(0, index).sum(1)

    def draw(self, count: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """Indices and their weights. One with no weight is never drawn."""
        levels = self.levels()[::-1]
        index = torch.zeros(count, dtype=torch.int64, device=levels[0].device)
        for level in levels:
            children = level.index_select(0, index)
            running = children.cumsum(1)
            lot = torch.rand(count, 1, generator=generator, device=index.device) * running[:, -1:]
            index = FAN * index + ((running > lot) & (children > 0)).byte().argmax(1)
        return index, levels[-1].view(-1)[index]
