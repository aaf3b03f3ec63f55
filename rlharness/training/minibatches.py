"""Deals a rollout out into minibatches, all of one shape."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.algorithm import Episodes, Rollouts
from rlharness.core.backend import GROUP_BYTES
from rlharness.core.tree import Batch


def minibatches(
    data: Batch, plan: Rollouts | Episodes, max_steps: int, span: int, generator: torch.Generator
) -> Iterator[Batch]:
    """Groups of minibatches, as [minibatch, time, batch, ...], that cover each epoch's valid rows once.

    The rollout is cut into sequences of `span` steps, or of one without a state, and those are shuffled.
    `state` is kept for their first step only. What is added to fill the shape has `valid` false. It
    repeats real rows, so that batch norm sees the same statistics, and its index is negative: ~row.
    """
    steps, rows = data["valid"].shape
    length = min(span, max_steps, plan.minibatch_size) if data["state"] else 1
    sequences = cut(data["valid"], length)
    if not len(sequences):  # a game's players may all be away
        return
    size = min(plan.minibatch_size // length, math.ceil(max_steps / length) * rows)
    index = torch.cat([deal(sequences, size, generator) for _ in range(plan.epochs)])

    flat = tree.flatten(data)
    minibatch_bytes = length * size * sum(leaf.nbytes for leaf in tree.leaves(data)) // (steps * rows)
    for group in index.split(max(1, GROUP_BYTES // minibatch_bytes)):
        source = torch.maximum(group, ~group).contiguous()
        batch = {key: tree.gather(flat[key], source[:, :1] if key == "state" else source) for key in flat}
        yield batch | {"valid": batch["valid"] & (group >= 0)}


def cut(valid: Tensor, length: int) -> Tensor:
    """The [count, length] indices of the sequences that hold a valid step."""
    if length == 1:
        return valid.flatten().nonzero()
    index = torch.arange(valid.numel(), device=valid.device).view(valid.shape)
    sequences = filled(index, len(valid) + -len(valid) % length).T.reshape(-1, length)
    return sequences[(valid.flatten()[sequences] & (sequences >= 0)).any(1)]


def deal(sequences: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Shuffle [count, time] indices into [minibatch, time, size], with the padding spread evenly."""
    count = len(sequences)
    hands = math.ceil(count / size)
    shuffled = sequences.index_select(0, torch.randperm(count, generator=generator, device=generator.device))
    return filled(shuffled, hands * size).view(size, hands, -1).permute(1, 2, 0)


def filled(index: Tensor, length: int) -> Tensor:
    if length == len(index):
        return index
    again = index[torch.arange(length - len(index), device=index.device) % len(index)]
    return torch.cat([index, torch.minimum(again, ~again)])
