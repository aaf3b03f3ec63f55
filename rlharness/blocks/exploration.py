"""Noise that lasts."""

import torch

from rlharness.core import tree
from rlharness.core.tree import Tree


def held(noise: Tree, steps: int) -> Tree:
    """[time, batch] noise in which each draw stands for `steps` steps.

    Fresh noise at each step mostly cancels out, and so never finds a reward that takes a long push.
    """
    return tree.apply(lambda leaf: leaf[torch.arange(len(leaf), device=leaf.device) // steps * steps], noise)
