"""Compares a model file with what the original gave, and tells rounding from a real difference."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
from torch import nn

from rlharness.core.card import Arrays, Call, Port
from rlharness.core.errors import RunError, describe
from rlharness.core.modules import copied
from rlharness.core.streams import preserved_globals
from rlharness.export.trials import Trial

TOLERANCE = 1e-4  # as a share of a value, or of its unit if that is more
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

    def __init__(self, module: nn.Module, outputs: Iterable[Port] = (), nudges: int = NUDGES) -> None:
        self.module, self.nudges = module, nudges
        self.units = {port.name: unit_of(port) for port in outputs if port.space == "Box"}

    def allowed(self, name: str, wanted: np.ndarray) -> np.ndarray:
        """The error of each float that needs no explaining."""
        return TOLERANCE * np.maximum(np.abs(wanted.astype(float)), self.units.get(name, 1.0))

    def gaps(self, name: str, got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """On the scale of TOLERANCE. Where the original has no finite answer, any will do."""
        if wanted.dtype.kind != "f":
            return np.asarray(got != wanted, float)
        share = TOLERANCE * np.abs(got.astype(float) - wanted) / self.allowed(name, wanted)
        return np.where(np.isfinite(wanted), share, 0)

    @cached_property
    def twin(self) -> nn.Module:
        return copied(self.module)

    def outcomes(self, trial: Trial) -> list[Arrays]:
        """For each step, the outputs with one more axis in front. Each nudge is taken in both directions."""
        plays = []
        for index in range(2 * self.nudges):
            generator, sign = torch.Generator().manual_seed(index // 2), (-1) ** index
            for ours, theirs in zip(weights(self.twin), weights(self.module), strict=True):
                share = torch.randn(ours.shape, generator=generator)
                ours.detach().copy_(theirs * (1 + sign * NUDGE * share))
            with preserved_globals():  # or else a module's own randomness would pass for rounding
                plays.append(list(trial.play(eagerly(self.twin))))
        steps = zip(*plays, strict=True)
        return [{name: np.stack([it[name] for it in step]) for name in step[0]} for step in steps]


def unit_of(port: Port) -> np.ndarray:
    """Half the range of each number of an action, since one may span 0.1 and the next 1,000."""
    low, high = (side.clip(-1e18, 1e18) for side in port.bounds())
    return np.where((high > low) & (high - low < 2**31), (high - low) / 2, 1.0)


def weights(module: nn.Module) -> list[torch.Tensor]:
    """A buffer counts if it is a matrix. The others are bounds and statistics, and round alike anywhere."""
    tensors = [*module.parameters(), *(it for it in module.buffers() if it.ndim > 1)]
    return [tensor for tensor in tensors if tensor.is_floating_point()]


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
            gap = rounding.gaps(name, got, wanted)
            if not gap.max(initial=0) <= TOLERANCE:
                nudged = nudged or rounding.outcomes(trial)
                gap = np.where(is_rounding(got, wanted, nudged[index][name]), 0, gap)
            if not (size := float(gap.max(initial=0))) <= TOLERANCE:
                at = np.unravel_index(gap.argmax(), gap.shape)
                values = f"{got[at]:.6g} instead of {wanted[at]:.6g}"
                raise MismatchError(f"{name} holds {values} {where}.", size if np.isfinite(size) else None)
            worst = max(worst, size)
    return worst


def is_rounding(got: np.ndarray, wanted: np.ndarray, nudged: np.ndarray) -> np.ndarray:
    if wanted.dtype.kind != "f":
        return (nudged == got).any(0) & (nudged == wanted).any(0)
    return np.abs(got.astype(float) - wanted) <= np.ptp(nudged.astype(float), axis=0)
