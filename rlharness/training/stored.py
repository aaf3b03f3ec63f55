"""Works on a stored run, which may come from a stranger."""

import dataclasses
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from rlharness.config.schema import Config, parse_config
from rlharness.core.errors import InputError
from rlharness.core.registry import Registry
from rlharness.core.streams import Streams
from rlharness.runs import checkpoints, record, state
from rlharness.runs.folder import RunFolder
from rlharness.runs.shelf import Shelf
from rlharness.training.assembly import build_environment, build_evaluator


def stored_config(folder: RunFolder) -> Config:
    return parse_config(record.read_config(folder), Registry())


def choose_step(folder: RunFolder, config: Config, which: Literal["last", "best"] | int) -> int:
    if not (saved := folder.saved()):
        raise InputError(f"{folder.path} has no checkpoint yet.")
    if which == "best" and (
        best := Shelf(folder, config.run.checkpoint.keep, config.run.eval.every > 0).best()
    ):
        return best["step"]
    if which == "last" or which in saved:
        return saved[-1] if which == "last" else int(which)
    raise InputError(f"{folder.path} has no checkpoint {which}. It has steps {', '.join(map(str, saved))}.")


def evaluate_run(path: Path, episodes: int | None, which: Literal["last", "best"] | int) -> dict[str, Any]:
    folder = RunFolder.open(path)
    config = stored_config(folder)
    step = choose_step(folder, config, which)
    if episodes is not None:
        config = config.with_run(eval=dataclasses.replace(config.run.eval, episodes=episodes))
    with closing(build_environment(config.env, Streams(config.run.seed))) as env:
        evaluator = build_evaluator(config, env.task)
    saved = checkpoints.load(folder.checkpoint(step), evaluator.backend.device)
    return evaluator.evaluate(state.below(saved, "algorithm")).score | {"step": step}
