"""Learning curves of groups of runs, on a grid that their runs share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlharness.core.errors import InputError
from rlharness.runs.curve import Curve, read_curve
from rlharness.runs.folder import RunFolder
from rlharness.studies.statistics import Estimate, estimate, iqm
from rlharness.studies.study import Group

POINTS = 64
RESAMPLES = 500


class Band(NamedTuple):
    method: str
    grid: np.ndarray
    iqm: Estimate


class Panel(NamedTuple):
    task: str
    quantity: str
    bands: dict[str, list[Band]]  # by the field of a curve that they run along
    notes: list[str]  # why runs are missing from it


def panel(groups: Sequence[Group]) -> Panel:
    """For one task. It shows evaluations if every run has some, and else the returns of training."""
    runs = [run for group in groups for run in group.runs]
    is_evaluated = all(run.config.get("eval.every") for run in runs)
    bands: dict[str, list[Band]] = {"step": [], "seconds": []}
    notes = []
    for group in groups:
        curves = []
        for run in group.runs:
            try:
                curves.append(read_curve(RunFolder(run.path).metrics, is_evaluated, POINTS))
            except InputError as error:
                notes.append(str(error).rstrip("."))
        for axis in bands if curves else ():
            bands[axis].append(band(group.method, curves, axis))
    return Panel(groups[0].task, "Evaluation return" if is_evaluated else "Training return", bands, notes)


def band(method: str, curves: Sequence[Curve], axis: str) -> Band:
    """It ends where the first run does, so that each point stands for all of them."""
    places = [getattr(curve, axis) for curve in curves]
    end = min(place[-1] for place in places)
    grid = np.linspace(min(end, max(place[0] for place in places)), end, POINTS)
    scores = [np.interp(grid, place, curve.score) for place, curve in zip(places, curves, strict=True)]
    return Band(method, grid, estimate(iqm, [np.stack(scores, 1)], RESAMPLES))
