"""A few calls with their answers, as JSON, against which a consumer can check their own runtime."""

import json
from collections.abc import Iterable
from itertools import islice, starmap
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from rlharness.core.card import FORMAT, Port
from rlharness.export.roundtrip import TOLERANCE, Rounding
from rlharness.export.trials import Trial

CASES = 3
TRIES = 32


def reference_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.reference.json")


def reference(trials: Iterable[Trial], module: nn.Module, outputs: Iterable[Port] = ()) -> bytes:
    """A call whose answer rounding could change, as in a near tie, is left out."""
    rounding = Rounding(module, outputs, nudges=1)

    def is_steady(trial: Trial) -> bool:
        (step,), (nudged,) = trial.steps, rounding.outcomes(trial)
        return all(
            np.isfinite(wanted).all() and (rounding.gaps(name, nudged[name], wanted) <= 10 * TOLERANCE).all()
            for name, wanted in step.outputs.items()
        )

    def output(name: str, array: np.ndarray) -> dict[str, Any]:
        allowed = rounding.allowed(name, array) * (array.dtype.kind == "f")
        return plain(name, array) | {"tolerance": [float(f"{it:.2g}") for it in np.ravel(allowed)]}

    single = (trial for trial in trials if len(trial.steps) == 1)
    steps = [trial.steps[0] for trial in islice(filter(is_steady, islice(single, TRIES)), CASES)]
    cases = [
        {
            "inputs": list(starmap(plain, it.inputs.items())),
            "outputs": list(starmap(output, it.outputs.items())),
        }
        for it in steps
    ]
    return json.dumps({"format": FORMAT, "cases": cases}).encode() + b"\n"


def plain(name: str, array: np.ndarray) -> dict[str, Any]:
    return {"name": name, "dtype": array.dtype.name, "shape": array.shape, "data": array.ravel().tolist()}
