"""Means and spreads over the rows that count, and schedules."""

import torch
from torch import Tensor

from rlharness.core.shapes import expect_shape


def masked_mean(value: Tensor, valid: Tensor) -> Tensor:
    """The mean of `value` where `valid`, or 0 if nothing is. Both have one shape."""
    expect_shape(valid.shape, value=value)
    return torch.where(valid, value, 0.0).sum() / valid.sum().clamp(min=1)


def standardize(value: Tensor, valid: Tensor) -> Tensor:
    """(value - mean) / std, with both taken where `valid`."""
    centred = value - masked_mean(value, valid)
    return centred / (masked_mean(centred.square(), valid).sqrt() + 1e-8)


def anneal(start: float, final_share: float, progress: float) -> float:
    """A straight line from `start` at progress 0 to `start * final_share` at progress 1."""
    return start * (1 - progress + final_share * progress)
