"""The layout of a run folder."""

import itertools
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.files import publish

FORMAT = 1
CONTENTS = (
    "manifest.json",
    "config.yaml",
    "result.json",
    "metrics.jsonl",
    "fingerprints.jsonl",
    "checkpoints",
    "export",
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        (
            self.manifest,
            self.config,
            self.result,
            self.metrics,
            self.fingerprints,
            self.checkpoints,
            self.export,
        ) = (path / name for name in CONTENTS)

    @classmethod
    def create(cls, run_dir: str | None, label: str) -> "RunFolder":
        """Claim `run_dir`, or else a new folder in outputs/."""
        try:
            if run_dir is not None:
                return cls.vacant(run_dir).claimed()
            name = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_.-]+', '_', label)}"
            for suffix in itertools.chain([""], (f"-{count}" for count in itertools.count(2))):
                try:
                    Path("outputs", name + suffix).mkdir(parents=True)
                    break
                except FileExistsError:
                    continue
            return cls(Path("outputs", name + suffix)).claimed()
        except OSError as error:
            raise InputError(f"run_dir={run_dir or 'outputs'} cannot be made: {error.strerror}.") from error

    @classmethod
    def vacant(cls, run_dir: str) -> "RunFolder":
        """The folder, if a run may be written there."""
        if not run_dir:
            raise InputError("run_dir is empty. Name a folder, or leave the option out.")
        folder = cls(Path(run_dir).expanduser())
        if taken := [name for name in CONTENTS if (folder.path / name).exists()]:
            raise InputError(f"run_dir={run_dir} already holds a run's {taken[0]}. Choose another folder.")
        return folder

    def claimed(self) -> "RunFolder":
        self.path.mkdir(parents=True, exist_ok=True)
        self.checkpoints.mkdir()  # of two runs that start at once, only one can do this
        return self

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        folder = cls(path)
        try:
            version = int(json.loads(folder.manifest.read_bytes())["format"])
        except OSError as error:
            raise InputError(f"{path} is not a run folder: it has no readable manifest.json.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder.manifest} is damaged.") from error
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, which needs a newer rlharness.")
        return folder

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:012d}.safetensors"

    def saved(self) -> list[Path]:
        """The checkpoints, oldest first."""
        return sorted(self.checkpoints.glob("step-*.safetensors"))


def write_json(path: Path, content: Any) -> None:
    publish(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())
