"""Turns any observation into one vector of features."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks.normalizers import Normalizer
from rlharness.core import tree
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Tree


class Numbers(nn.Module):
    """Flattens a Box or MultiBinary. Bytes are brought to between 0 and 1."""

    def __init__(self, space: Space, normalize: bool) -> None:
        super().__init__()
        self.size = math.prod(space.shape or ())
        self.is_bytes = bool(space.dtype == np.uint8)
        self.normalizer = Normalizer(self.size) if normalize and isinstance(space, spaces.Box) else None

    def flatten(self, obs: Tensor) -> Tensor:
        flat = obs.reshape(-1, self.size).float()
        return flat / 255 if self.is_bytes else flat

    def forward(self, obs: Tensor) -> Tensor:
        return self.flatten(obs) if self.normalizer is None else self.normalizer(self.flatten(obs))


class OneHot(nn.Module):
    """Gives each value of a Discrete or MultiDiscrete a feature of its own."""

    source: Tensor
    value: Tensor

    def __init__(self, counts: np.ndarray, starts: np.ndarray) -> None:
        super().__init__()
        self.parts, self.size = counts.size, int(counts.sum())
        values = [int(start) + torch.arange(int(n)) for n, start in zip(counts, starts, strict=True)]
        self.register_buffer("source", torch.tensor(np.arange(self.parts).repeat(counts)))
        self.register_buffer("value", torch.cat(values))

    def forward(self, obs: Tensor) -> Tensor:
        return (obs.reshape(-1, self.parts).long().index_select(1, self.source) == self.value).float()


class FlatEncoder(nn.Module):
    """Observations to [rows, size] features. All leading axes are merged into the rows."""

    def __init__(self, space: Space, normalize: bool) -> None:
        super().__init__()
        self.layout = Layout(space)
        parts = [leaf_encoder(leaf, normalize) for leaf in tree.leaves(self.layout.tree)]
        self.parts = nn.ModuleList(parts)
        self.size = sum(part.size for part in parts)

    def forward(self, obs: Tree) -> Tensor:
        features = [part(leaf) for part, leaf in zip(self.parts, self.ordered(obs), strict=True)]
        return features[0] if len(features) == 1 else torch.cat(features, -1)

    def update(self, obs: Tree, valid: Tensor) -> None:
        for part, leaf in zip(self.parts, self.ordered(obs), strict=True):
            if isinstance(part, Numbers) and part.normalizer is not None:
                part.normalizer.update(part.flatten(leaf), valid.flatten())

    def ordered(self, obs: Tree) -> list[Tensor]:
        """The leaves in the order of the space, whatever the order of the keys in `obs`."""
        return tree.leaves(tree.apply(lambda _, leaf: leaf, self.layout.tree, obs))

    def leading_shape(self, obs: Tree) -> torch.Size:
        """The axes of `obs` that `forward` merges."""
        leaf, space = self.ordered(obs)[0], tree.leaves(self.layout.tree)[0]
        return leaf.shape[: leaf.ndim - len(space.shape)]


def leaf_encoder(space: Space, normalize: bool) -> Numbers | OneHot:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return OneHot(np.ravel(counts).astype(np.int64), np.ravel(space.start))
    return Numbers(space, normalize)
