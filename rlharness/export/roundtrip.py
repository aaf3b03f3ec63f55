"""Compares a model file with what the original gave, and tells rounding from a real difference."""

import copy
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
from torch import nn

from rlharness.core.card import Arrays, Call
from rlharness.core.errors import RunError, describe
from rlharness.core.head import MASKED
from rlharness.export.trials import Trial

TOLERANCE = 1e-4  # as a share of the largest value of that output in that call, or of 1
NUDGE = 1e-5  # as a share of each weight: about a hundred roundings of a float32
NUDGES = 8


class MismatchError(RunError):
    def __init__(self, message: str, error: float | None = None) -> None:
        super().__init__(message)
        self.error = error


class Rounding:
    """What another runtime's rounding could do to a module's outputs, shown by nudging its weights.

    That covers a near tie between actions, and an input so large that its terms cancel, for any module.
    """

    def __init__(self, module: nn.Module, nudges: int = NUDGES) -> None:
        self.module, self.nudges = module, nudges

    @cached_property
    def twin(self) -> nn.Module:
        return copy.deepcopy(self.module)

    def outcomes(self, trial: Trial) -> list[Arrays]:
        """For each step, the outputs with one more axis in front. Each nudge is taken in both directions."""
        plays = []
        for index in range(2 * self.nudges):
            generator, sign = torch.Generator().manual_seed(index // 2), (-1) ** index
            for ours, theirs in zip(self.twin.parameters(), self.module.parameters(), strict=True):
                share = torch.randn(ours.shape, generator=generator)
                ours.detach().copy_(theirs * (1 + sign * NUDGE * share))
            plays.append(list(trial.play(eagerly(self.twin))))
        return [
            {name: np.stack([it[name] for it in step]) for name in step[0]}
            for step in zip(*plays, strict=True)
        ]


def eagerly(module: nn.Module) -> Call:
    def call(inputs: Arrays) -> list[np.ndarray]:
        with torch.no_grad():
            return [it.numpy().copy() for it in module(*map(torch.tensor, inputs.values()))]

    return call


def compare(call: Call, trials: Iterable[Trial], rounding: Rounding) -> float:
    """The largest error that rounding does not explain. Raises MismatchError if it is too large."""
    with np.errstate(all="ignore"):
        return max(largest_error(call, trial, rounding) for trial in trials)


def largest_error(call: Call, trial: Trial, rounding: Rounding) -> float:
    try:
        played = list(trial.play(call))
    except Exception as error:
        raise MismatchError(f"the file fails {trial.label}. {describe(error)}") from error
    worst, nudged = 0.0, list[Arrays]()
    for index, (step, outputs) in enumerate(zip(trial.steps, played, strict=True)):
        for name, wanted in step.outputs.items():
            got, where = outputs[name], trial.label + f", in step {index + 1}" * (len(played) > 1)
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
                forms = [f"{side.dtype} {list(side.shape)}" for side in (got, wanted)]
                raise MismatchError(f"{name} is {forms[0]} instead of {forms[1]} {where}.")
            gap = gaps(got, wanted)
            if not gap.max(initial=0) <= TOLERANCE:
                nudged = nudged or rounding.outcomes(trial)
                gap = np.where(is_rounding(got, wanted, nudged[index][name]), 0, gap)
            if not (size := float(gap.max(initial=0))) <= TOLERANCE:
                at = np.unravel_index(gap.argmax(), gap.shape)
                values = f"{got[at]:.6g} instead of {wanted[at]:.6g}"
                raise MismatchError(f"{name} holds {values} {where}.", size if np.isfinite(size) else None)
            worst = max(worst, size)
    return worst


def gaps(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Floats are measured against their scale. Where the original has no finite answer, any will do."""
    if wanted.dtype.kind != "f":
        return np.asarray(got != wanted, float)
    known = np.isfinite(wanted)
    return np.where(known, np.abs(got.astype(float) - wanted), 0) / scale(wanted)


def scale(values: np.ndarray) -> np.ndarray:
    """The largest magnitude, or 1. A masked score, which stands for minus infinity, does not count."""
    size = np.abs(values.astype(float))
    return np.maximum(size, size.max(initial=1, where=np.isfinite(size) & (values != MASKED)))


def is_rounding(got: np.ndarray, wanted: np.ndarray, nudged: np.ndarray) -> np.ndarray:
    if wanted.dtype.kind != "f":
        return (nudged == got).any(0) & (nudged == wanted).any(0)
    return np.abs(got.astype(float) - wanted) <= np.ptp(nudged.astype(float), axis=0)
