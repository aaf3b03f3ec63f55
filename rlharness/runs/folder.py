"""The layout of a run folder, and who may write to it."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.files import publish

FORMAT = 1
LOCK = ".lock"
SWEEP = "sweep.json"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "manifest.json"  # written last of the first files: it makes the folder a run
        self.config = path / "config.yaml"
        self.task = path / "task.json"
        self.initial = path / "initial.safetensors"
        self.requirements = path / "requirements.txt"
        self.git_diff = path / "uncommitted.diff"
        self.metrics = path / "metrics.jsonl"
        self.fingerprints = path / "fingerprints.jsonl"
        self.checkpoints = path / "checkpoints"
        self.export = path / "export"
        self.curve = path / "curve.png"
        self.result = path / "result.json"
        self.traceback = path / "traceback.txt"
        self.lock = path / LOCK

    def contents(self) -> list[Path]:
        return [entry for entry in vars(self).values() if entry != self.path]

    @classmethod
    @contextmanager
    def create(cls, run_dir: str | None, label: str) -> Iterator["RunFolder"]:
        """Claim `run_dir`, or else a new folder in outputs/."""
        folder = cls(claimed(run_dir, label, lambda place: cls.vacant(place).path))
        with folder.locked():
            yield cls.vacant(str(folder.path))

    @classmethod
    def vacant(cls, run_dir: str) -> "RunFolder":
        """The folder, if a run may be written there."""
        if not run_dir:
            raise InputError("run_dir is empty. Name a folder, or leave the option out.")
        folder = cls(Path(run_dir).expanduser())
        for what, file in (("run", folder.manifest), ("sweep", folder.path / SWEEP)):
            if file.exists():
                raise InputError(
                    f"run_dir={run_dir} already holds a {what}. Resume it, or choose another folder."
                )
        # A run that was killed before it wrote its manifest has left only these, and its lock.
        leftovers = [
            folder.lock,
            folder.config,
            folder.task,
            folder.initial,
            folder.requirements,
            folder.git_diff,
        ]
        for entry in folder.contents():
            if entry.exists() and not (folder.lock.exists() and entry in leftovers):
                raise InputError(f"run_dir={run_dir} holds a {entry.name}, which a run would overwrite.")
        return folder

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        folder = cls(path)
        if not folder.manifest.is_file():
            began = " It was stopped before it began: run its command again." if folder.lock.exists() else ""
            if (path / SWEEP).is_file():
                raise InputError(f"{path} is a sweep. Name one of its runs, such as {path / '0'}.")
            raise InputError(f"{path} is not a run folder: it has no manifest.json.{began}")
        read_versioned(folder.manifest)
        return folder

    def is_begun(self, files: Collection[str]) -> bool:
        """Going by the names of its files. Other programs have a manifest.json or a config.yaml too."""
        marks = (self.manifest, self.config, self.task, self.metrics, self.fingerprints, self.result)
        return sum(it.name in files for it in marks) > 2

    def locked(self, with_loggers: bool = False) -> AbstractContextManager[object]:
        """A logger may write to any name in the folder."""
        inner = [entry for part in (self.checkpoints, self.export) for entry in part.glob("*")]
        return lock(self.path, self.path.rglob("*") if with_loggers else [*self.contents(), *inner])

    def remove_drafts(self) -> None:
        """What a killed run left half written."""
        drafts = [draft for entry in self.contents() for draft in self.path.glob(f".????????.{entry.name}")]
        drafts += [*self.export.glob(".????????.*"), *self.checkpoints.glob(".????????.*")]
        for draft in (*drafts, *self.checkpoints.glob(".tmp*")):  # safetensors has drafts of its own
            draft.unlink()

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:012d}.safetensors"

    def saved(self) -> list[int]:
        """The steps that have a checkpoint, oldest first."""
        files = self.checkpoints.glob(f"step-{'[0-9]' * 12}.safetensors")
        return sorted(int(file.stem.removeprefix("step-")) for file in files)

    def last_saved(self) -> int:
        if not (saved := self.saved()):
            raise InputError(f"{self.path} has no checkpoint yet.")
        return saved[-1]


def claimed(run_dir: str | None, label: str, vacant: Callable[[str], Path]) -> Path:
    try:
        path = new_folder(Path("outputs"), label) if run_dir is None else vacant(run_dir)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"run_dir={run_dir or 'outputs'} cannot be made: {error.strerror}.") from error
    return path


def lock(folder: Path, written: Iterable[Path] = ()) -> AbstractContextManager[object]:
    """Be the folder's only writer. The system lets go of the lock when its process dies."""
    import filelock

    if links := [entry for entry in (*written, folder / LOCK) if entry.is_symlink()]:
        raise InputError(f"{links[0]} is a symbolic link, and a run writes only inside its own folder.")
    try:
        return filelock.FileLock(folder / LOCK).acquire(timeout=1)
    except filelock.Timeout:
        raise InputError(f"{folder} is being written by another process.") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error


def new_folder(parent: Path, label: str) -> Path:
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_.-]+', '_', label)}"
    parent.mkdir(exist_ok=True)
    for count in itertools.count(1):
        path = parent / (name if count == 1 else f"{name}-{count}")
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
    return path


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not a JSON object.") from error


def read_versioned(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(version := content.get("format"), int):
        raise InputError(f"{path} is damaged: it has no format version.")
    if version > FORMAT:
        raise InputError(f"{path.parent} has format {version}, which needs a newer rlharness.")
    return content


def write_json(path: Path, content: Any) -> None:
    publish(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())
