"""A network that lags behind the one that learns, so that its targets hold still."""

import copy
from typing import Any, Generic, Self, TypeVar

import torch
from torch import Tensor, nn

from rlharness.core.modules import set_mode

Network = TypeVar("Network", bound=nn.Module)


class Target(nn.Module, Generic[Network]):
    """`network` is a copy of the source. It has no gradients, and stays in eval mode."""

    def __init__(self, source: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(source).requires_grad_(False)
        self.eval()

    def train(self, mode: bool = True) -> Self:
        self.training = False
        set_mode(self.network, False)
        return self

    def follow(self, source: Network, rate: float | Tensor) -> None:
        """Move this share of the way to the source's weights. Its running statistics are taken whole."""
        weights, statistics = dict[Tensor, Tensor](), dict[Tensor, Tensor]()
        pair_up(self.network, source, weights, statistics)
        with torch.no_grad():
            for ours, theirs in weights.items():
                ours.lerp_(theirs, rate)
            for ours, theirs in statistics.items():
                ours.copy_(theirs)


def pair_up(ours: Any, theirs: Any, weights: dict[Tensor, Tensor], statistics: dict[Tensor, Tensor]) -> None:
    """The public ways to walk two modules take longer than a small network's whole update."""
    for name, weight in ours._parameters.items():
        if weight is not None:
            weights[weight] = theirs._parameters[name]
    for name, statistic in ours._buffers.items():
        if statistic is not None and name not in ours._non_persistent_buffers_set:
            statistics[statistic] = theirs._buffers[name]
    for name, child in ours._modules.items():
        if child is not None:
            pair_up(child, theirs._modules[name], weights, statistics)
