"""Works on a stored run, which may come from a stranger."""

import logging
from pathlib import Path
from typing import Any, Literal

from rlharness.config.schema import Config, parse_config
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError
from rlharness.core.registry import Registry
from rlharness.core.sources import source_digests
from rlharness.core.streams import preserved_globals
from rlharness.runs import checkpoints, record, state
from rlharness.runs.folder import RunFolder
from rlharness.runs.shelf import Shelf
from rlharness.runs.task import read_task
from rlharness.training.assembly import build_algorithm, cpu

log = logging.getLogger(__name__)

Checkpoint = Literal["last", "best"] | int


def stored_config(folder: RunFolder, registry: Registry) -> Config:
    return parse_config(record.read_config(folder), registry)


def choose_step(folder: RunFolder, config: Config, which: Checkpoint) -> int:
    if which == "last":
        return folder.last_saved()
    if which == "best" and (
        best := Shelf(folder, config.run.checkpoint.keep, config.run.eval.every > 0).best()
    ):
        return best["step"]
    if which in (saved := folder.saved()):
        return int(which)
    raise InputError(
        f"{folder.path} has no checkpoint {which}. It has steps {', '.join(map(str, saved)) or 'none'}."
    )


def load_algorithm(path: Path, registry: Registry, which: Checkpoint) -> tuple[dict[str, Any], Algorithm]:
    """With the config in its plain form."""
    folder = RunFolder.open(path)
    values = record.read_config(folder)
    # The stored task stands in for the environment, whose plugin or class may not be at hand.
    if isinstance(values.get("eval"), dict):
        values["eval"].pop("env", None)
    config = parse_config(values | {"env": {"name": "gym"}, "export": {}}, registry)
    warn_of_other_classes(folder, config)
    with preserved_globals(), cpu(config).activated():
        algorithm = build_algorithm(config, read_task(folder))
    state.adopt(algorithm, checkpoints.load_algorithm(folder.checkpoint(choose_step(folder, config, which))))
    return config.to_plain() | {"env": values.get("env", {})}, algorithm


def warn_of_other_classes(folder: RunFolder, config: Config) -> None:
    """Weights fit any network with the same shapes, so a changed one would otherwise pass unnoticed."""
    now = source_digests([origin for choice in config.choices.values() for origin in choice.entry.origins])
    then = record.read_manifest(folder)["source"]
    if changed := [name for name in now if now[name] != then.get(name)]:
        log.warning("warning: %s was not trained with this %s.", folder.path, " and ".join(changed))
