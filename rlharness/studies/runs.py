"""Finds the runs below some folders, and reads what a study needs of each."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlharness.core.errors import InputError
from rlharness.runs import record
from rlharness.runs.comparison import DECISIVE
from rlharness.runs.folder import SWEEP, RunFolder
from rlharness.runs.sweep import Member, SweepFolder


@dataclass(frozen=True)
class Run:
    path: Path
    status: str  # that of result.json, or else unfinished, not started or damaged
    reason: str = ""
    config: dict[str, Any] = field(default_factory=dict)  # by dotted key; empty if it cannot be read
    manifest: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return self.result["eval"]["mean"]


def find(folders: Iterable[Path]) -> list[Run]:
    """Each once, however often it is named or linked to."""
    runs, visited = dict[Path, Run](), set[Path]()
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
        for place, names, files in os.walk(folder, followlinks=True, onerror=unreadable):
            path, real = Path(place), Path(place).resolve()
            is_new, is_run = real not in visited, (here := RunFolder(path)).is_begun(files)
            visited.add(real)
            own = (here.checkpoints.name, here.export.name) if is_run else ()
            names[:] = (
                sorted(set(names).difference(own), key=lambda name: (len(name), name)) if is_new else []
            )
            if is_run and real not in runs:
                runs[real] = read(path)
            elif is_new and SWEEP in files:
                runs |= {run.path.resolve(): run for run in members_of(SweepFolder(path))}
    return list(runs.values())


def unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error


def read(path: Path) -> Run:
    try:
        folder = RunFolder.open(path)
        config, result = flat(record.read_config(folder)), record.read_result(folder)
        manifest = essentials(record.read_manifest(folder))
    except InputError as error:
        return Run(path, "damaged", str(error))
    if not isinstance(config.get("seed"), int) or "algo.name" not in config:
        return Run(path, "damaged", f"{folder.config} has no seed or no algo.")
    match result:
        case {"status": "finished", "steps": int(), "eval": {"mean": int() | float() as score}} if (
            math.isfinite(score)
        ):
            return Run(path, "finished", "", config, manifest, result)
        case {"status": "failed", "error": str(why)}:
            return Run(path, "failed", why, config, manifest)
        case {"status": "interrupted"}:
            return Run(path, "interrupted", "resume goes on with it", config, manifest)
    if result:
        return Run(path, "damaged", f"{folder.result} has no score.", config, manifest)
    return Run(path, "unfinished", "it is under way, or was killed", config, manifest)


def essentials(manifest: dict[str, Any]) -> dict[str, Any]:
    versions = {name: manifest["versions"][name] for name in DECISIVE if name in manifest["versions"]}
    hardware = {name: manifest["platform"].get(name) for name in ("cpu", "gpu")}
    return {
        "code": manifest["source"] | versions,
        "hardware": hardware,
        "command": str(manifest.get("command")),
    }


def members_of(sweep: SweepFolder) -> list[Run]:
    """A sweep also knows of the runs that left no folder, and of those that crashed."""

    def run_of(member: Member) -> Run:
        is_begun = RunFolder(member.path).manifest.exists()
        run = (
            read(member.path)
            if is_begun
            else Run(member.path, "not started", "resume the sweep", flat(member.config))
        )
        return replace(run, status="failed", reason=member.error) if member.error and not run.result else run

    try:
        return list(map(run_of, sweep.read()))
    except InputError as error:
        return [Run(sweep.file, "damaged", str(error))]


def flat(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        leaves |= flat(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return leaves
