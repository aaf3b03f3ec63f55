"""Returns and advantages. Every tensor is [time, batch]."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from rlharness.core.shapes import expect_shape


def reverse_scan(value: Tensor, decay: Tensor) -> Tensor:
    """x[t] = value[t] + decay[t] * x[t + 1], with x = 0 past the end.

    Each pass doubles the span that has been summed, so it takes log2(time) passes, not `time`.
    """
    expect_shape(value.shape, decay=decay)
    span = 1
    while span < len(value):
        value = value + decay * pad(value[span:], (0, 0, 0, span))
        if 2 * span < len(value):
            decay = decay * pad(decay[span:], (0, 0, 0, span))
        span *= 2
    return value


def discounted_returns(reward: Tensor, done: Tensor, gamma: float) -> Tensor:
    """G[t] = reward[t] + gamma * G[t + 1], cut where an episode ends."""
    expect_shape(reward.shape, done=done)
    return reverse_scan(reward, gamma * ~done)


def td_errors(reward: Tensor, value: Tensor, next_value: Tensor, terminated: Tensor, gamma: float) -> Tensor:
    """delta[t] = reward[t] + gamma * next_value[t] - value[t].

    Only termination drops `next_value`: a truncated episode could have gone on from its last observation.
    """
    expect_shape(reward.shape, value=value, next_value=next_value, terminated=terminated)
    return reward + gamma * torch.where(terminated, 0.0, next_value) - value


def generalized_advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """A[t] = delta[t] + gamma * lambda * A[t + 1], cut where an episode ends (Schulman et al., 2016)."""
    expect_shape(reward.shape, truncated=truncated)
    delta = td_errors(reward, value, next_value, terminated, gamma)
    return discounted_returns(delta, terminated | truncated, gamma * gae_lambda)


def vtrace(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    rho: Tensor,
    c: Tensor,
) -> tuple[Tensor, Tensor]:
    """The value targets v and the advantages for another policy's actions (Espeholt et al., 2018).

    v[t] - value[t] = rho[t] * delta[t] + gamma * c[t] * (v[t + 1] - value[t + 1]), cut where an episode
    ends, and A[t] = rho[t] * (reward[t] + gamma * v[t + 1] - value[t]). `rho` and `c` are clipped ratios.
    """
    expect_shape(reward.shape, rho=rho, c=c, truncated=truncated)
    delta, decay = td_errors(reward, value, next_value, terminated, gamma), gamma * ~(terminated | truncated)
    correction = reverse_scan(rho * delta, decay * c)
    return value + correction, rho * (delta + decay * pad(correction[1:], (0, 0, 0, 1)))
