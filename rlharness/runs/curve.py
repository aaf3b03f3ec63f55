"""A run's learning curve, read from its metrics."""

import math
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rlharness.core.errors import InputError


class Line(msgspec.Struct, gc=False):
    step: int
    seconds: float
    episodes: int
    episode_return: float = math.nan
    eval_mean: float = math.nan


DECODER = msgspec.json.Decoder(Line)


class Curve(NamedTuple):
    step: np.ndarray
    seconds: np.ndarray
    score: np.ndarray


def read_curve(metrics: Path, is_evaluated: bool, points: int) -> Curve:
    """Of evaluations, or else of training episodes. Each point is the mean over a stretch of steps."""
    try:
        text = metrics.read_bytes()
        lines = DECODER.decode_lines(memoryview(text)[: text.rfind(b"\n") + 1])  # a last line may be cut off
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{metrics} is missing or damaged.") from error
    names = "step", "seconds", "eval_mean" if is_evaluated else "episode_return", "episodes"
    table = np.array([np.fromiter(map(attrgetter(name), lines), float, len(lines)) for name in names])
    *columns, episodes = table[:, ~np.isnan(table[2])]
    if not len(episodes):
        raise InputError(f"{metrics} holds no {'evaluation' if is_evaluated else 'whole episode'}.")
    weight = np.ones_like(episodes) if is_evaluated else episodes
    _, stretch = np.unique(np.ceil(columns[0] * points / columns[0].max(initial=1)), return_inverse=True)
    return Curve(*(np.bincount(stretch, weight * it) / np.bincount(stretch, weight) for it in columns))
