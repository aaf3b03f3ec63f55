"""Fully connected and convolutional networks, initialised orthogonally."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from torch import nn

Activation = Literal["tanh", "relu", "elu", "silu"]
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}
LARGE = ((8, 4, 0), (4, 2, 0), (3, 1, 0))  # kernel, stride and padding


def mlp(
    sizes: Sequence[int], activation: Activation, output_gain: float = 1.0, layer_norm: bool = False
) -> nn.Sequential:
    """Linear layers through `sizes`, from the input's to the output's."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes[:-1]):
        norms = [nn.LayerNorm(outputs)] if layer_norm else []
        layers += [orthogonal(nn.Linear(inputs, outputs)), *norms, ACTIVATIONS[activation]()]
    return nn.Sequential(*layers, orthogonal(nn.Linear(sizes[-2], sizes[-1]), output_gain))


def convnet(shape: Sequence[int], channels: Sequence[int], size: int) -> nn.Sequential:
    """From a [channels, height, width] image to `size` features, with ReLUs.

    A large image gets the kernels of Mnih et al. (2015). A small one, or a grid, gets 3×3 kernels.
    """
    inputs, *sides = shape
    is_large, layers = min(sides) >= 36, list[nn.Module]()
    for index, outputs in enumerate(channels):
        small = (3, 2 if max(sides) > 8 else 1, 1)
        kernel, stride, padding = LARGE[index] if is_large and index < len(LARGE) else small
        layers += [orthogonal(nn.Conv2d(inputs, outputs, kernel, stride, padding)), nn.ReLU()]
        inputs, sides = outputs, [(side + 2 * padding - kernel) // stride + 1 for side in sides]
    last = orthogonal(nn.Linear(inputs * math.prod(sides), size))
    return nn.Sequential(*layers, nn.Flatten(), last, nn.ReLU())


def orthogonal(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Module:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
