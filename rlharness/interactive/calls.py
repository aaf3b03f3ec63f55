"""The commands, for Python. Each takes classes of your own as `env=`, `agent=` and `algo=`."""

import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from torch import nn

from rlharness.cli.progress import Progress
from rlharness.config.compose import compose
from rlharness.config.exports import aimed_at, parse_exports
from rlharness.config.schema import Config
from rlharness.core.errors import InputError, RunError
from rlharness.core.streams import preserved_globals
from rlharness.export import modules, publish
from rlharness.interactive.agent import LiveAgent
from rlharness.interactive.own import choosing, registry_with, with_own
from rlharness.interactive.parts import Parts
from rlharness.training import exporting
from rlharness.training.loop import Watcher, unwatched
from rlharness.training.resume import resume_run
from rlharness.training.run import Run, start
from rlharness.training.scoring import score_of
from rlharness.training.stored import Checkpoint, load_algorithm
from rlharness.training.verify import verify_run

Folder = str | PathLike[str]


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


def verify(
    run: Folder, steps: int | None = None, progress: bool = False, overrides: Sequence[str] = (), **own: Any
) -> dict[str, Any]:
    """Train a run again, here unless `overrides` choose a deployment. The report's "same" is the verdict."""
    with watching(progress) as toward:
        return verify_run(located(run), registry_with(own), steps, toward, overrides)


def evaluate(
    run: Folder,
    episodes: int | None = None,
    checkpoint: Checkpoint = "last",
    overrides: Sequence[str] = (),
    video: Folder | None = None,
    **own: Any,
) -> dict[str, Any]:
    """Score a run or a model file. `overrides` say what a file is scored on. `video` names a film of it."""
    film = None if video is None else located(video)
    return score_of(located(run), registry_with(own), episodes, checkpoint, overrides, film)


def load(run: Folder, checkpoint: Checkpoint = "last", policy: str | None = None, **own: Any) -> LiveAgent:
    """A run's agent, on the CPU and in eval mode, or that of one `policy`. The environment is not needed."""
    if located(run).is_file():
        raise InputError(
            f"{run} is no run folder. For a file of weights, use rlharness.build(...).agent.restore."
        )
    config, algorithm = load_algorithm(located(run), registry_with(own), checkpoint, policy)
    return LiveAgent(algorithm, config).eval()


def export_run(
    run: Folder,
    out: Folder | None = None,
    checkpoint: Checkpoint = "last",
    part: str = "policy",
    policy: str | None = None,
    **options: Any,
) -> list[Path]:
    """Write and check a run's model files again. `options` are those of `export.*`, and your own classes."""
    registry, options = with_own(options)
    target = None if out is None else located(out)
    return exporting.export_run(
        located(run), registry, target, checkpoint, part, options, policy
    ).expect_passed()


def export_module(
    module: nn.Module,
    path: Folder,
    inputs: Mapping[str, modules.Form],
    outputs: Sequence[str] | None = None,
    **options: Any,
) -> list[Path]:
    """Write and check any module. `inputs` holds a shape, with None for a free axis, and a dtype by name."""
    registry, options = with_own(options)
    if unfit := options.keys() & {"batch_size", "stochastic"}:
        raise InputError(f"{min(unfit)} is for agents. The shapes in inputs say which axes are free.")
    exports = parse_exports(aimed_at(located(path), options, registry), registry)
    with preserved_globals():
        subject = modules.subject_of(module, inputs, outputs)
        return publish.export(subject, exports.targets(located(path), "model")).expect_passed()


def composed(overrides: tuple[str, ...], own: dict[str, Any]) -> Config:
    registry = registry_with(own)
    return compose([*choosing(own, overrides), *overrides], registry)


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
        yield unwatched
