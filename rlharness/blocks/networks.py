"""Fully connected networks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from torch import Tensor, nn

from rlharness.blocks.encoder import FlatEncoder
from rlharness.core.tree import Tree

Activation = Literal["tanh", "relu", "elu", "silu"]
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}


def mlp(sizes: Sequence[int], activation: Activation, output_gain: float = 1.0) -> nn.Sequential:
    """Linear layers through `sizes`, from the input's to the output's, initialised orthogonally."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        layers += [linear(inputs, outputs, math.sqrt(2)), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers, linear(sizes[-2], sizes[-1], output_gain))


def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class ValueNetwork(nn.Module):
    """One value for each observation: [time, batch] observations give [time, batch] values."""

    def __init__(self, encoder: FlatEncoder, hidden: Sequence[int], activation: Activation) -> None:
        super().__init__()
        self.encoder = encoder
        self.network = mlp([encoder.size, *hidden, 1], activation)

    def forward(self, obs: Tree) -> Tensor:
        return self.network(self.encoder(obs)).view(self.encoder.leading_shape(obs))
