"""Works on a stored run, which may come from a stranger."""

import dataclasses
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from rlharness.config.schema import Config, parse_config
from rlharness.core.errors import InputError, describe
from rlharness.core.registry import Registry
from rlharness.core.streams import Streams
from rlharness.runs import checkpoints
from rlharness.runs.folder import RunFolder
from rlharness.training.assembly import build_environment, build_evaluator


def read_config(folder: RunFolder) -> Config:
    """As plain YAML, without Hydra, so that it can name no callable and no environment variable."""
    try:
        values = dict(yaml.safe_load(folder.config.read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{folder.config} cannot be read. {describe(error)}") from error
    return parse_config(values, Registry())


def evaluate_run(path: Path, episodes: int | None) -> dict[str, Any]:
    """The score of a run's newest checkpoint."""
    folder = RunFolder.open(path)
    config = read_config(folder)
    if not (saved := folder.saved()):
        raise InputError(f"{path} has no checkpoint yet.")
    if episodes is not None:
        config = config.with_run(eval=dataclasses.replace(config.run.eval, episodes=episodes))
    with closing(build_environment(config.env, Streams(config.run.seed))) as env:
        evaluator = build_evaluator(config, env.task)
    state = checkpoints.load(saved[-1], evaluator.backend.device)
    return evaluator.evaluate(state).score | {"step": state["steps"]}
