"""What a run folder says, read as plain data. It may come from a stranger, so nothing in it is imported."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rlharness.core.errors import InputError, describe
from rlharness.runs import logs
from rlharness.runs.folder import RunFolder, read_json

# The parts of a fingerprint, in the order in which an iteration makes them.
COLLECTED = ("observations", "actions", "rewards")
PARTS = (*COLLECTED, "weights", "optimizer")

DEEPEST = 50  # the YAML library is written in C, and would overflow its stack

MANIFEST_FIELDS: dict[str, type] = dict.fromkeys(("versions", "plugins", "source", "platform"), dict)
MANIFEST_FIELDS |= dict.fromkeys(("resumes", "inexact"), list)


@dataclass
class Trace:
    """The lines of fingerprints and of metrics, by iteration."""

    fingerprints: dict[int, logs.Line] = field(default_factory=dict)
    metrics: dict[int, logs.Line] = field(default_factory=dict)

    def last(self) -> logs.Line:
        lines = self.fingerprints | self.metrics
        return lines[max(lines)] if lines else {"step": 0, "iteration": 0}


def read_trace(folder: RunFolder) -> Trace:
    fingerprints, metrics = (by_iteration(path) for path in (folder.fingerprints, folder.metrics))
    if isinstance(end := read_result(folder).get("final_fingerprints"), dict):
        if not all(isinstance(end.get(key), int) for key in ("step", "iteration")):
            raise InputError(f"{folder.result} is damaged: final_fingerprints has no step.")
        fingerprints.setdefault(end["iteration"], end)
    return Trace(fingerprints, metrics)


def by_iteration(path: Path) -> dict[int, logs.Line]:
    lines: dict[int, logs.Line] = {}
    for line in logs.read(path):
        if lines.setdefault(line["iteration"], line) is not line:
            raise InputError(f"{path} is damaged: it has iteration {line['iteration']} twice.")
    return lines


def read_result(folder: RunFolder) -> dict[str, Any]:
    """Empty for a run that is under way, or was killed."""
    try:
        return read_json(folder.result) if folder.result.exists() else {}
    except InputError as error:
        raise InputError(f"{error} Remove it, and resume will write it again.") from error


def read_manifest(folder: RunFolder) -> dict[str, Any]:
    manifest = read_json(folder.manifest)
    for name, kind in MANIFEST_FIELDS.items():
        if not isinstance(manifest.get(name), kind):
            raise InputError(f"{folder.manifest} is damaged: it has no {name}.")
    match manifest.get("stopped"):
        case None | {"step": int(), "reason": str()}:
            return manifest
    raise InputError(f"{folder.manifest} is damaged: stopped has no step or no reason.")


def read_config(folder: RunFolder) -> dict[str, Any]:
    """As plain YAML, without Hydra, so that it can name no callable and no environment variable."""
    try:
        text = folder.config.read_bytes()
        depth = 0
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise ValueError("it has an alias, with which a few lines can stand for gigabytes")
            if depth > DEEPEST:
                raise ValueError(f"it is nested more than {DEEPEST} deep")
        return dict(yaml.load(text, yaml.CSafeLoader))
    except (OSError, yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{folder.config} cannot be read. {describe(error)}") from error
