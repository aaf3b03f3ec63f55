"""Works on a stored run, which may come from a stranger."""

import logging
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from rlharness.config.schema import Config, parse_config
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError, UnknownPluginError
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
    """Without its loggers, which only training needs."""
    return parsed(folder, record.read_config(folder) | {"logger": {}}, registry)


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
        spared = ["To go on without it, add logger=none."] * error.choice.startswith("logger=")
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


def load_algorithm(path: Path, registry: Registry, which: Checkpoint) -> tuple[dict[str, Any], Algorithm]:
    """With the config in its plain form."""
    folder = RunFolder.open(path)
    values = record.read_config(folder)
    # The stored task stands in for the environment, whose plugin or class may not be at hand.
    if isinstance(values.get("eval"), dict):
        values["eval"].pop("env", None)
    config = parsed(folder, values | {"env": {"name": "gym"}, "export": {}, "logger": {}}, registry)
    warn_of_other_classes(folder, config)
    with preserved_globals(), cpu(config).activated():
        algorithm = build_algorithm(config, read_task(folder))
    saved = checkpoints.load_algorithm(folder.checkpoint(choose_step(folder, config, which)))
    state.adopt(algorithm, state.buildable(algorithm, saved))
    return config.to_plain() | {"env": values.get("env", {})}, algorithm


def warn_of_other_classes(folder: RunFolder, config: Config) -> None:
    """Weights fit any network with the same shapes, so a changed one would otherwise pass unnoticed."""
    now = source_digests([origin for choice in config.choices.values() for origin in choice.entry.origins])
    then = record.read_manifest(folder)["source"]
    if changed := [name for name in now if now[name] != then.get(name)]:
        log.warning("warning: %s was not trained with this %s.", folder.path, " and ".join(changed))
