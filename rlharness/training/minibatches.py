"""Deals a rollout out into minibatches, all of one shape."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from rlharness.core import tree
from rlharness.core.algorithm import Plan
from rlharness.core.tree import Batch, Tree

PADDING = -1
GROUP_BYTES = 2**24


def minibatches(
    data: Batch, plan: Plan, max_steps: int, span: int, generator: torch.Generator
) -> Iterator[Batch]:
    """Groups of minibatches, as [minibatch, time, batch, ...], that cover each epoch's valid rows once.

    The rollout is cut into sequences of `span` steps, or of one without a state, and those are shuffled.
    `state` is kept for their first step only. What is added to fill the shape has `valid` false.
    """
    steps, rows = data["valid"].shape
    length = min(span, max_steps, plan.minibatch_size) if data["state"] else 1
    sequences = cut(data["valid"], length)
    size = min(plan.minibatch_size // length, math.ceil(max_steps / length) * rows)
    index = torch.cat([deal(sequences, size, generator) for _ in range(plan.epochs)])

    flat = tree.flatten(data)
    minibatch_bytes = length * size * sum(leaf.nbytes for leaf in tree.leaves(data)) // (steps * rows)
    for group in index.split(max(1, GROUP_BYTES // minibatch_bytes)):
        batch = {key: gather(flat[key], group[:, :1] if key == "state" else group) for key in flat}
        yield batch | {"valid": batch["valid"] & (group != PADDING)}


def cut(valid: Tensor, length: int) -> Tensor:
    """The [count, length] indices of the sequences that hold a valid step."""
    if length == 1:
        return valid.flatten().nonzero()
    columns = torch.arange(valid.numel(), device=valid.device).view(valid.shape).T
    sequences = pad(columns, (0, -len(valid) % length), value=PADDING).reshape(-1, length)
    return sequences[(valid.flatten()[sequences] & (sequences != PADDING)).any(1)]


def deal(sequences: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Shuffle [count, time] indices into [minibatch, time, size], with the padding spread evenly."""
    count = len(sequences)
    hands = math.ceil(count / size)
    shuffled = sequences.index_select(0, torch.randperm(count, generator=generator, device=generator.device))
    return (
        pad(shuffled, (0, 0, 0, hands * size - count), value=PADDING).view(size, hands, -1).permute(1, 2, 0)
    )


def gather(flat: Tree, index: Tensor) -> Tree:
    if not tree.leaves(flat):
        return flat
    rows = index.flatten().clamp(min=0)
    return tree.unflatten(tree.apply(lambda leaf: leaf.index_select(0, rows), flat), index.shape)
