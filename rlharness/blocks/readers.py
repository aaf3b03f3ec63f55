"""Each reads one leaf of an observation as floats. All leading axes are merged into the rows."""

import math
from typing import TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks.normalizers import Normalizer
from rlharness.core.modules import constants
from rlharness.core.spaces import Space, choices

PIXELS = 2**21  # as many as the statistics of one rollout are taken from


def normalized(features: Tensor, normalizer: Normalizer | None) -> Tensor:
    return features if normalizer is None else normalizer.forward(features)


class Numbers(nn.Module):
    """Reads a Box or MultiBinary in its own shape. Bytes are brought to between 0 and 1."""

    def __init__(self, space: Space, normalize: bool) -> None:
        super().__init__()
        self.shape, self.size = space.shape or (1,), math.prod(space.shape or ())
        self.is_bytes = bool(space.dtype == np.uint8)
        self.normalizer = Normalizer(self.size) if normalize and isinstance(space, spaces.Box) else None

    def floats(self, obs: Tensor) -> Tensor:
        flat = obs.reshape(-1, self.size).float()
        return flat / 255 if self.is_bytes else flat

    def forward(self, obs: Tensor) -> Tensor:
        return normalized(self.floats(obs), self.normalizer)

    def update(self, obs: Tensor, valid: Tensor) -> None:
        if self.normalizer is not None:
            self.normalizer.update(self.floats(obs), valid.flatten())


class Image(nn.Module):
    """Reads an image with channels first, wherever it had them, and standardises each channel."""

    def __init__(self, space: Space, normalize: bool) -> None:
        super().__init__()
        shape, axis = space.shape or (), height_axis(space)
        assert axis is not None
        self.layout = (math.prod(shape[:axis]), *shape[axis : axis + 2], math.prod(shape[axis + 2 :]))
        before, height, width, after = self.layout
        self.shape = (before * after, height, width)
        self.is_bytes = bool(space.dtype == np.uint8)
        self.normalizer = Normalizer(before * after) if normalize else None

    def floats(self, obs: Tensor) -> Tensor:
        """With channels last."""
        channels, height, width = self.shape
        pixels = obs.reshape(-1, *self.layout).permute(0, 2, 3, 1, 4).reshape(-1, height, width, channels)
        return pixels.float() / 255 if self.is_bytes else pixels.float()

    def forward(self, obs: Tensor) -> Tensor:
        return normalized(self.floats(obs), self.normalizer).permute(0, 3, 1, 2)

    def update(self, obs: Tensor, valid: Tensor) -> None:
        if self.normalizer is not None:
            # Evenly among the valid rows, by a shape that does not depend on how many those are.
            count = min(rows := valid.numel(), max(1, PIXELS // math.prod(self.shape)))
            so_far = valid.flatten().cumsum(0)
            ranks = torch.arange(count, device=valid.device) * so_far[-1].clamp(min=count) // count
            picked = torch.searchsorted(so_far, ranks, right=True).clamp(max=rows - 1)
            pixels = self.floats(obs.reshape(rows, -1)[picked])
            self.normalizer.update(pixels, (ranks < so_far[-1])[:, None, None].expand(pixels.shape[:-1]))


class OneHot(nn.Module):
    """Gives each value of a Discrete or MultiDiscrete a feature of its own."""

    source: Tensor
    value: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        counts, starts = choices(space)
        self.parts, self.shape = counts.size, (int(counts.sum()),)
        values = [int(start) + torch.arange(int(n)) for n, start in zip(counts, starts, strict=True)]
        constants(self, source=torch.tensor(np.arange(self.parts).repeat(counts)), value=torch.cat(values))

    def forward(self, obs: Tensor) -> Tensor:
        return (obs.reshape(-1, self.parts).long().index_select(1, self.source) == self.value).float()

    def update(self, obs: Tensor, valid: Tensor) -> None:
        """It has no statistics."""


Reader: TypeAlias = Numbers | Image | OneHot


def reader(space: Space, normalize: bool, images: bool) -> Reader:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return OneHot(space)
    is_image = images and height_axis(space) is not None
    return Image(space, normalize) if is_image else Numbers(space, normalize)


def height_axis(space: Space) -> int | None:
    """For an image, the first of the two neighbouring axes that are square, or else largest."""
    shape = space.shape or ()
    axes = [axis for axis in range(len(shape) - 1) if min(shape[axis : axis + 2]) >= 3]
    if not axes or not isinstance(space, spaces.Box | spaces.MultiBinary):
        return None
    if len(shape) == 2:  # a grey image or a grid, but not a stack of vectors
        return 0 if min(shape) >= 5 and (space.dtype == np.uint8 or shape[0] == shape[1]) else None
    least = 3 if len(shape) == 3 else 5  # 4 frames of 4 channels are square too
    return max(
        axes, key=lambda axis: (shape[axis] == shape[axis + 1] >= least, shape[axis] * shape[axis + 1])
    )
