"""The statistics of Agarwal et al. (2021). Each takes one sample of seeds for each task, along `axis`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000
BATCH = 2**22  # numbers that are resampled at once

Statistic = Callable[..., np.ndarray]


class Estimate(NamedTuple):
    """With a 95% interval, which is NaN if a task has only one seed. Each is a number or an array."""

    value: Any
    low: Any
    high: Any


def iqm(*tasks: np.ndarray, axis: int) -> np.ndarray:
    """The mean of all scores, without the best and the worst quarter."""
    return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis=axis)


def mean(*tasks: np.ndarray, axis: int) -> np.ndarray:
    return np.mean([scores.mean(axis) for scores in tasks], 0)


def median(*tasks: np.ndarray, axis: int) -> np.ndarray:
    """Of the tasks' means. Of its seeds, if there is one task."""
    if len(tasks) == 1:
        return np.median(tasks[0], axis)
    return np.median([scores.mean(axis) for scores in tasks], 0)


def improvement(*tasks: np.ndarray, axis: int) -> np.ndarray:
    """P(a > b) + P(a = b) / 2, averaged over tasks. The samples are a's and b's for each task in turn."""

    def chance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        n, m = a.shape[axis], b.shape[axis]
        ranks = stats.rankdata(np.concatenate([a, b], axis), axis=axis).take(range(n), axis)
        return (ranks.sum(axis) - n * (n + 1) / 2) / (n * m)

    return np.mean(list(map(chance, tasks[::2], tasks[1::2])), 0)


def estimate(statistic: Statistic, tasks: Sequence[np.ndarray], resamples: int = RESAMPLES) -> Estimate:
    """By the percentile bootstrap. Seeds lie along the last axis, and are resampled within each task."""
    value = statistic(*tasks, axis=-1)
    if min(scores.shape[-1] for scores in tasks) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    result = stats.bootstrap(
        tasks,
        statistic,
        n_resamples=resamples,
        batch=max(1, BATCH // sum(scores.size for scores in tasks)),
        vectorized=True,
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return Estimate(value, *result.confidence_interval)


def profile(tasks: Sequence[np.ndarray], thresholds: np.ndarray, resamples: int) -> Estimate:
    """The share of runs that score at least each threshold, averaged over tasks."""
    return estimate(mean, [(scores >= thresholds[:, None]).astype(float) for scores in tasks], resamples)
