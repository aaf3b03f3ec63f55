"""A network that lags behind the one that learns, so that its targets hold still."""

import copy
from typing import Generic, Self, TypeVar

import torch
from torch import Tensor, nn

Network = TypeVar("Network", bound=nn.Module)


class Target(nn.Module, Generic[Network]):
    """`network` is a copy of the source. It has no gradients, and stays in eval mode."""

    def __init__(self, source: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(source).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def follow(self, source: Network, rate: float | Tensor) -> None:
        """Move this share of the way to the source's weights. Its running statistics are taken whole."""
        for ours, theirs in zip(self.network.parameters(), source.parameters(), strict=True):
            ours.lerp_(theirs, rate)
        stored = source.state_dict().keys()  # the other buffers are constants
        for name, statistic in source.named_buffers():
            if name in stored:
                self.network.get_buffer(name).copy_(statistic)
