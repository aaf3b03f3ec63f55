"""The folder of a sweep: a run folder for each number, and the plan that says what each run is."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.files import publish
from rlharness.runs.folder import FORMAT, SWEEP, RunFolder, claimed, lock, read_versioned


@dataclass
class Member:
    path: Path
    overrides: list[str]  # those that set it apart
    config: dict[str, Any]  # as in config.yaml
    error: str | None = None  # why it failed, if it could not say so itself


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.file = path, path / SWEEP

    @classmethod
    @contextmanager
    def create(cls, run_dir: str | None, count: int) -> Iterator["SweepFolder"]:
        """Claim `run_dir`, or else a new folder in outputs/, for so many runs."""

        def vacant(place: str) -> Path:
            path = RunFolder.vacant(place).path
            for index in range(count):
                RunFolder.vacant(str(cls(path).place(index)))
            return path

        with (sweep := cls(claimed(run_dir, "sweep", vacant))).locked():
            vacant(str(sweep.path))
            yield sweep

    def place(self, index: int) -> Path:
        return self.path / str(index)

    def locked(self) -> AbstractContextManager[object]:
        return lock(self.path, self.path.glob("[0-9]*"))

    def write(self, members: Sequence[Member]) -> None:
        runs = [{key: value for key, value in vars(it).items() if key != "path"} for it in members]
        publish(self.file, json.dumps({"format": FORMAT, "runs": runs}).encode())

    def read(self) -> list[Member]:
        def member(index: int, entry: Any) -> Member:
            match entry:
                case {
                    "overrides": list(names),
                    "config": {"seed": int()} as config,
                    "error": None | str() as why,
                }:
                    return Member(self.place(index), list(map(str, names)), config, why)
            raise InputError(f"{self.file} is damaged at run {index}.")

        if not isinstance(runs := read_versioned(self.file).get("runs"), list) or not runs:
            raise InputError(f"{self.file} is damaged: it has no runs.")
        return [member(*entry) for entry in enumerate(runs)]
