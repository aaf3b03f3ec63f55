"""The commands, for Python. They see the environments that the calling script has registered."""

import signal
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from rlharness.config.compose import compose
from rlharness.core.errors import RunError
from rlharness.core.options import parse_value
from rlharness.core.registry import Registry
from rlharness.training.loop import Watcher
from rlharness.training.resume import resume_run
from rlharness.training.run import Run, start
from rlharness.training.stored import evaluate_run
from rlharness.training.verify import verify_run

Folder = str | PathLike[str]


def train(*overrides: str) -> Run:
    """Train as the command line would. Raises InputError for bad input, and RunError if the run fails."""
    return finished(start(compose(overrides, Registry()), overrides))


def resume(run: Folder, *overrides: str, inexact: bool = False) -> Run:
    """Go on with a run, or extend it with "total_steps=N". Raises as `train` does."""
    return finished(resume_run(Path(run), overrides, inexact, unwatched))


def verify(run: Folder, steps: int | None = None) -> dict[str, Any]:
    """Train a run again. The report's "same" is the verdict."""
    return verify_run(Path(run), steps, unwatched)


def evaluate(
    run: Folder, episodes: int | None = None, checkpoint: Literal["last", "best"] | int = "last"
) -> dict[str, Any]:
    if episodes is not None:
        episodes = parse_value(int, episodes, "episodes", {"at least": 1})
    return evaluate_run(Path(run), episodes, checkpoint)


def finished(run: Run) -> Run:
    if run.result["status"] == "interrupted":
        signal.raise_signal(run.result["signal"])  # now that the run is saved, it is the caller's to handle
    if run.result["status"] == "failed":
        raise RunError(f"The run in {run.dir} failed: {run.result['error']}")
    return run


def unwatched(total_steps: int) -> Watcher:
    return lambda line: None
