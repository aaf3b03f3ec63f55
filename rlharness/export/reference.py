"""A few calls with their answers, as JSON, against which a consumer can check their own runtime."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from torch import nn

from rlharness.core.card import FORMAT, Arrays
from rlharness.export.roundtrip import TOLERANCE, Rounding, gaps
from rlharness.export.trials import Trial

SUFFIX = ".reference.json"
CASES = 3
TRIES = 32


def reference(trials: Iterable[Trial], module: nn.Module) -> bytes:
    """A call whose answer rounding could change, as in a near tie, is left out."""
    rounding = Rounding(module, nudges=1)

    def is_steady(trial: Trial) -> bool:
        (step,), (nudged,) = trial.steps, rounding.outcomes(trial)
        return all(
            np.isfinite(wanted).all() and (gaps(nudged[name], wanted) <= 10 * TOLERANCE).all()
            for name, wanted in step.outputs.items()
        )

    steps = [trial.steps[0] for trial in islice(filter(is_steady, islice(trials, TRIES)), CASES)]
    cases = [{"inputs": plain(step.inputs), "outputs": plain(step.outputs)} for step in steps]
    return json.dumps({"format": FORMAT, "tolerance": TOLERANCE, "cases": cases}).encode() + b"\n"


def plain(arrays: Arrays) -> list[dict[str, Any]]:
    return [
        {"name": name, "dtype": array.dtype.name, "shape": array.shape, "data": array.ravel().tolist()}
        for name, array in arrays.items()
    ]
