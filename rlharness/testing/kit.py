"""Which checks a plugin of each kind gets."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import SkipTest

import torch

import rlharness
from rlharness.config.schema import Config
from rlharness.core.errors import InputError, RunError, describe
from rlharness.testing import bits, contracts, probes, whole_runs
from rlharness.testing.subject import Subject

Test = Callable[[Subject], None]


def in_each_trial(test: Callable[[Config], None]) -> Test:
    def each(subject: Subject) -> None:
        for config in subject.trials:
            test(config)

    return each


STATE = {"repeat": in_each_trial(bits.repeat), "process": whole_runs.process}
STATE |= {"seed": in_each_trial(bits.seed), "resume": in_each_trial(bits.resume)}
PROMISES = STATE | {"compiled": bits.compiled, "export": whole_runs.export}
PROBES: dict[str, Test] = {f"probe-{name}": partial(probes.solve, it) for name, it in probes.PROBES.items()}
TESTS: dict[str, dict[str, Test]] = {
    "algo": {"contract": contracts.algorithm, **PROMISES, **PROBES},
    "agent": {"contract": contracts.agent, **PROMISES},
    "env": {"contract": contracts.environment, **PROMISES},
    "backend": {"contract": contracts.backend, **PROMISES},
    "deploy": {"contract": bits.deployed},
    "buffer": {"contract": contracts.buffer, **STATE},
    "exporter": {"export": whole_runs.export},
    "logger": {"contract": whole_runs.logger},
}
NAMES = {name for tests in TESTS.values() for name in tests}


@dataclass(frozen=True)
class Check:
    """Call it. It raises AssertionError, which says what to change, or SkipTest if it does not apply."""

    name: str
    subject: Subject

    def __str__(self) -> str:
        return f"{self.subject.choice}-{self.name}"

    def __call__(self) -> None:
        try:
            TESTS[self.subject.kind][self.name](self.subject)
        except (InputError, SkipTest):
            raise
        except RunError as error:
            raise AssertionError(str(error)) from error
        except Exception as error:
            notes = getattr(error, "__notes__", ())[-1:] if "env" not in self.subject.given else ()
            task = "".join(
                f". It was tried on {it}. If it is not meant for those, add env=NAME." for it in notes
            )
            raise AssertionError(f"it raised {describe(error)}{place_of(error)}{task}") from error


def checks(choice: str, *overrides: str) -> list[Check]:
    """For a plugin such as "algo=mine". `overrides` are as for training, and take the place of the kit's."""
    subject = Subject(choice, overrides)
    return [Check(name, subject) for name in TESTS[subject.kind]]


def place_of(error: Exception) -> str:
    """The innermost line that is neither ours nor torch's."""
    homes = [Path(module.__file__ or "").parent for module in (rlharness, torch)]
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [it for it in frames if not any(map(Path(it.filename).is_relative_to, homes))]
    frame = (theirs or frames)[-1]
    return f" (in {frame.name}, {frame.filename}:{frame.lineno})"
