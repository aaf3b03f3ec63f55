"""Works on a stored run, which may come from a stranger."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from rlharness.config.overrides import applied
from rlharness.config.schema import LOCAL, Config, parse_config
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError, UnknownPluginError
from rlharness.core.registry import Registry
from rlharness.core.sources import source_digests
from rlharness.core.streams import preserved_globals
from rlharness.runs import checkpoints, record, state
from rlharness.runs.folder import RunFolder
from rlharness.runs.shelf import Shelf
from rlharness.runs.task import place_of, read_tasks
from rlharness.training.components import build_algorithm, cpu

log = logging.getLogger(__name__)

Checkpoint = Literal["last", "best"] | int

BARE = {"logger": {}, "deploy": LOCAL}


def stored_config(folder: RunFolder, registry: Registry, overrides: Sequence[str] = ()) -> Config:
    """Without its loggers and its deployment, which have no part in what the run computed."""
    return parsed(folder, applied(record.read_config(folder) | BARE, overrides), registry)


def parsed(folder: RunFolder, values: Mapping[str, Any], registry: Registry) -> Config:
    """If a plugin is missing, the error says where the run had it from."""
    try:
        return parse_config(values, registry)
    except UnknownPluginError as error:
        match record.read_manifest(folder)["plugins"].get(error.choice):
            case {"package": str(module), "version": ""}:
                source = f"the module {module}, which must be on the import path."
            case {"package": str(package), "version": str(version), **rest}:
                wanted = f"{package} @ {rest['url']}" if rest.get("url") else f"{package}=={version}"
                source = f"the package {package} {version}: pip install {shlex.quote(wanted)}"
            case _:
                raise
        instead = {"logger": "logger=none", "deploy": "deploy=local"}.get(error.choice.partition("=")[0])
        spared = [f"To go on without it, add {instead}."] if instead else []
        reasons = str(error).splitlines()[1:]
        raise InputError(
            "\n".join([f"the run needs {error.choice}, from {source}", *reasons, *spared])
        ) from error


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


def load_algorithm(
    path: Path, registry: Registry, which: Checkpoint, policy: str | None
) -> tuple[dict[str, Any], Algorithm]:
    """With the config in its plain form."""
    folder = RunFolder.open(path)
    values = record.read_config(folder)
    # The stored task stands in for the environment, whose plugin or class may not be at hand.
    if isinstance(values.get("eval"), dict):
        values["eval"].pop("env", None)
    stand_ins = {"env": {"name": "gym"}, "actors": 1, "actor": {}, "export": {}}
    config = parsed(folder, values | BARE | stand_ins, registry)
    place = place_of(policy, tasks := read_tasks(folder))
    warn_of_other_classes(folder, config)
    with preserved_globals(), cpu(config).activated():
        algorithm = build_algorithm(config, tasks[place])
    saved = checkpoints.load_algorithms(folder.checkpoint(choose_step(folder, config, which)))[place]
    state.adopt(algorithm, state.buildable(algorithm, saved))
    return config.to_plain() | {"env": values.get("env", {})}, algorithm


def warn_of_other_classes(folder: RunFolder, config: Config) -> None:
    """Weights fit any network with the same shapes, so a changed one would otherwise pass unnoticed."""
    now = source_digests([origin for choice in config.choices.values() for origin in choice.entry.origins])
    then = record.read_manifest(folder)["source"]
    if changed := [name for name in now if now[name] != then.get(name)]:
        log.warning("warning: %s was not trained with this %s.", folder.path, " and ".join(changed))
