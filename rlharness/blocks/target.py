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
        ours, theirs = (module.state_dict(keep_vars=True) for module in (self.network, source))
        for name, tensor in ours.items():
            if isinstance(tensor, nn.Parameter):
                tensor.lerp_(theirs[name], rate)
            elif isinstance(tensor, Tensor):
                tensor.copy_(theirs[name])
