"""Turns any observation into one vector of features."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks.networks import convnet
from rlharness.blocks.readers import Image, reader
from rlharness.core import tree
from rlharness.core.errors import InputError
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Tree


class Preprocessor(nn.Module):
    """Observations as a list of [rows, ...] float leaves, whose shapes are those of `space`.

    With several `frames`, it takes [rows, frames, ...], and joins them along each leaf's first axis.
    """

    def __init__(self, space: Space, normalize: bool, frames: int = 1, images: bool = True) -> None:
        super().__init__()
        self.layout = Layout(space)
        readers = [reader(leaf.space, normalize, images) for leaf in self.layout.leaves]
        self.readers = nn.ModuleList(readers)
        self.shapes = [(frames * it.shape[0], *it.shape[1:]) for it in readers]
        self.is_shaped = frames == 1 and all(len(shape) == 1 for shape in self.shapes)
        self.is_image = [isinstance(it, Image) for it in readers]

    def forward(self, obs: Tree) -> list[Tensor]:
        features = []  # by `forward`, as a module's call costs as much as a small reader's work
        for read, leaf, shape in zip(self.readers, self.layout.ordered(obs), self.shapes, strict=True):
            rows = read.forward(leaf)
            features.append(rows if self.is_shaped else rows.reshape(-1, *shape))
        return features

    def update(self, obs: Tree, valid: Tensor) -> None:
        """Take in single frames."""
        for read, leaf in zip(self.readers, self.layout.ordered(obs), strict=True):
            read.update(leaf, valid)  # type: ignore[operator]

    @property
    def space(self) -> Space:
        boxes = (spaces.Box(-np.inf, np.inf, shape) for shape in self.shapes)
        return as_space(tree.rebuild(self.layout.tree, boxes))


def as_space(parts: Tree) -> Space:
    if isinstance(parts, dict):
        return spaces.Dict([(key, as_space(part)) for key, part in parts.items()])
    return parts


class Encoder(nn.Module):
    """Observations to [rows, size] features. With `channels`, images pass through convolutions."""

    def __init__(
        self,
        space: Space,
        normalize: bool,
        frames: int = 1,
        channels: Sequence[int] = (),
        image_size: int = 256,
    ) -> None:
        super().__init__()
        self.preprocess = read = Preprocessor(space, normalize, frames, images=bool(channels))
        images = {index: shape for index, shape in enumerate(read.shapes) if read.is_image[index]}
        networks = {str(index): convnet(shape, channels, image_size) for index, shape in images.items()}
        self.convolutions = nn.ModuleDict(networks)
        sizes = [image_size if index in images else math.prod(it) for index, it in enumerate(read.shapes)]
        self.size = sum(sizes)
        if not self.size:
            raise InputError(f"the observation space, {space}, holds no numbers.")

    def forward(self, obs: Tree) -> Tensor:
        features = self.preprocess(obs)
        for index, network in self.convolutions.items():
            features[int(index)] = network(features[int(index)].contiguous(memory_format=torch.channels_last))
        flat = [leaf.flatten(1) for leaf in features]
        return flat[0] if len(flat) == 1 else torch.cat(flat, 1)
