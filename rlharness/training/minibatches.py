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
    index = deal(sequences, size, plan.epochs, generator)

    flat = tree.flatten(data)
    minibatch_bytes = length * size * sum(leaf.nbytes for leaf in tree.leaves(data)) // (steps * rows)
    is_padded = index.numel() > plan.epochs * sequences.numel() or length > 1
    for start in range(0, len(index), most := max(1, GROUP_BYTES // minibatch_bytes)):
        group = index[start : start + most]
        source = torch.maximum(group, ~group) if is_padded else group
        batch = tree.gather(flat | {"state": {}}, source)
        if flat["state"]:
            batch["state"] = tree.gather(flat["state"], source[:, :1])
        yield batch | {"valid": batch["valid"] & (group >= 0)} if is_padded else batch


def cut(valid: Tensor, length: int) -> Tensor:
    """The [count, length] indices of the sequences that hold a valid step."""
    if length == 1:
        return valid.flatten().nonzero()
    index = torch.arange(valid.numel(), device=valid.device).view(valid.shape)
    sequences = filled(index, len(valid) + -len(valid) % length).T.reshape(-1, length)
    return sequences[(valid.flatten()[sequences] & (sequences >= 0)).any(1)]


def deal(sequences: Tensor, size: int, epochs: int, generator: torch.Generator) -> Tensor:
    """Shuffle [count, time] indices into [minibatch, time, size], with each epoch's padding spread evenly."""
    count, time = sequences.shape
    hands = math.ceil(count / size)
    orders = [torch.randperm(count, generator=generator, device=generator.device) for _ in range(epochs)]
    shuffled = sequences.squeeze(1).index_select(0, torch.cat(orders)).view(epochs, count, time)
    whole = filled(shuffled.transpose(0, 1), hands * size).view(size, hands, epochs, time)
    return whole.permute(2, 1, 3, 0).reshape(-1, time, size)


def filled(index: Tensor, length: int) -> Tensor:
    if length == len(index):
        return index
    again = index[torch.arange(length - len(index), device=index.device) % len(index)]
    return torch.cat([index, torch.minimum(again, ~again)])
