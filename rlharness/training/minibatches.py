"""Deals a rollout out into minibatches, all of one shape."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from rlharness.core import tree
from rlharness.core.algorithm import Plan
from rlharness.core.tree import Batch

PADDING = -1
GROUP_BYTES = 2**24


def minibatches(data: Batch, plan: Plan, max_steps: int, generator: torch.Generator) -> Iterator[Batch]:
    """Groups of minibatches, as [minibatch, time, batch, ...], that cover each epoch's valid rows once.

    Without memory a minibatch is one step of shuffled transitions. With memory it is whole columns of
    the rollout, `max_steps` long. What is added to fill the shape has `valid` false.
    """
    steps, rows = data["valid"].shape
    if data["state"]:
        columns = torch.arange(steps * rows, device=generator.device).view(steps, rows).T
        sequences = pad(columns, (0, max_steps - steps), value=PADDING)
    else:
        sequences = data["valid"].flatten().nonzero()
    length = sequences.shape[1]
    size = max(1, min(plan.minibatch_size, max_steps * rows) // length)
    index = torch.cat([deal(sequences, size, generator) for _ in range(plan.epochs)])

    flat = tree.apply(lambda leaf: leaf.flatten(0, 1), data)
    minibatch_bytes = length * size * sum(leaf.nbytes for leaf in tree.leaves(data)) // (steps * rows)
    for group in index.split(max(1, GROUP_BYTES // minibatch_bytes)):
        yield gather(flat, group)


def deal(sequences: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Shuffle [count, time] indices into [minibatch, time, size], with the padding spread evenly."""
    count = len(sequences)
    hands = math.ceil(count / size)
    shuffled = sequences.index_select(0, torch.randperm(count, generator=generator, device=generator.device))
    return (
        pad(shuffled, (0, 0, 0, hands * size - count), value=PADDING).view(size, hands, -1).permute(1, 2, 0)
    )


def gather(flat: Batch, index: Tensor) -> Batch:
    rows = index.flatten().clamp(min=0)
    batch = tree.apply(lambda leaf: leaf.index_select(0, rows).unflatten(0, index.shape), flat)
    return {**batch, "valid": batch["valid"] & (index != PADDING)}
