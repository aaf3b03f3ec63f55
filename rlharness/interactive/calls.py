"""The commands, for Python. Each takes classes of your own as `env=`, `agent=` and `algo=`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from rlharness.cli.progress import Progress
from rlharness.config.compose import compose
from rlharness.config.schema import Config
from rlharness.core.errors import InputError, RunError
from rlharness.core.streams import Streams
from rlharness.interactive.agent import LiveAgent
from rlharness.interactive.own import choosing, registry_with
from rlharness.interactive.parts import Parts
from rlharness.training.loop import Watcher
from rlharness.training.resume import resume_run
from rlharness.training.run import Run, start
from rlharness.training.stored import evaluate_run, load_algorithm
from rlharness.training.verify import verify_run

Folder = str | PathLike[str]
Checkpoint = Literal["last", "best"] | int


def train(*overrides: str, progress: bool = False, **own: Any) -> Run:
    """Train as the command line would. Raises InputError for bad input, and RunError if the run fails."""
    config = composed(overrides, own)
    with watching(progress) as toward:
        return finished(start(config, overrides, toward(config.run.total_steps)))


def build(*overrides: str, info: dict[str, Any] | None = None, **own: Any) -> Parts:
    """The components for a loop of your own. `info` is as for `Parts.reset`, and may declare new keys."""
    return Parts(composed(overrides, own), info or {})


def resume(run: Folder, *overrides: str, inexact: bool = False, progress: bool = False, **own: Any) -> Run:
    """Go on with a run, or extend it with "total_steps=N". Raises as `train` does."""
    with watching(progress) as toward:
        return finished(resume_run(located(run), registry_with(own), overrides, inexact, toward))


def verify(run: Folder, steps: int | None = None, progress: bool = False, **own: Any) -> dict[str, Any]:
    """Train a run again. The report's "same" is the verdict."""
    with watching(progress) as toward:
        return verify_run(located(run), registry_with(own), steps, toward)


def evaluate(
    run: Folder, episodes: int | None = None, checkpoint: Checkpoint = "last", **own: Any
) -> dict[str, Any]:
    return evaluate_run(located(run), registry_with(own), episodes, checkpoint)


def load(run: Folder, checkpoint: Checkpoint = "last", **own: Any) -> LiveAgent:
    """A run's agent, on the CPU and in eval mode. The environment is not needed."""
    if located(run).is_file():
        raise InputError(
            f"{run} is no run folder. For a file of weights, use rlharness.build(...).agent.restore."
        )
    config, algorithm = load_algorithm(located(run), registry_with(own), checkpoint)
    return LiveAgent(algorithm, config.algo.name, Streams(config.run.seed, "sample")).eval()


def composed(overrides: tuple[str, ...], own: dict[str, Any]) -> Config:
    return compose([*choosing(own, overrides), *overrides], registry_with(own))


def located(run: Folder) -> Path:
    return Path(run).expanduser()


def finished(run: Run) -> Run:
    if run.result["status"] == "interrupted":
        signal.raise_signal(run.result["signal"])  # now that the run is saved, it is the caller's to handle
    if run.result["status"] == "failed":
        raise RunError(f"The run in {run.dir} failed: {run.result['error']}")
    return run


@contextmanager
def watching(progress: bool) -> Iterator[Callable[[int], Watcher]]:
    if progress:
        with closing(Progress()) as shown:
            yield shown.toward
    else:
        yield lambda total_steps: lambda line: None
