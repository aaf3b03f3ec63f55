"""A run's learning curve, read from its metrics."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rlharness.core.errors import InputError


class Line(msgspec.Struct):
    step: int
    seconds: float
    episodes: int
    episode_return: float | None = None
    eval_mean: float | None = None


class Curve(NamedTuple):
    step: np.ndarray
    seconds: np.ndarray
    score: np.ndarray


def read_curve(metrics: Path, is_evaluated: bool, points: int) -> Curve:
    """Of evaluations, or else of training episodes. Each point is the mean over a stretch of steps."""
    try:
        lines = msgspec.json.Decoder(Line).decode_lines(metrics.read_bytes().rpartition(b"\n")[0])
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{metrics} is missing or damaged.") from error
    rows: list[tuple[float | None, ...]]
    if is_evaluated:
        rows = [(it.step, it.seconds, it.eval_mean, 1) for it in lines if it.eval_mean is not None]
    else:
        rows = [(it.step, it.seconds, it.episode_return, it.episodes) for it in lines if it.episodes > 0]
    if not rows:
        raise InputError(f"{metrics} holds no {'evaluation' if is_evaluated else 'whole episode'}.")
    *columns, weight = np.array(rows, float).T
    _, stretch = np.unique(np.ceil(columns[0] * points / columns[0].max(initial=1)), return_inverse=True)
    return Curve(*(np.bincount(stretch, weight * it) / np.bincount(stretch, weight) for it in columns))
