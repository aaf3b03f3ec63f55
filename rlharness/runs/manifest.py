"""What a run was made with."""

import hashlib
import inspect
import platform
import subprocess
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

import rlharness
from rlharness.core import machine
from rlharness.core.registry import Entry
from rlharness.runs.folder import FORMAT

PACKAGES = ("rlharness", "torch", "numpy", "gymnasium", "onnx", "onnxruntime", "hydra-core", "safetensors")


def describe_run(command: Sequence[str], plugins: Iterable[Entry], device: torch.device) -> dict[str, Any]:
    package = Path(rlharness.__file__).parent
    return {
        "format": FORMAT,
        "command": list(command),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        "source": source_digest(sorted(package.rglob("*.py"))),
        "plugins": [describe_plugin(entry) for entry in dict.fromkeys(plugins)],
        "git": git_state(),
        "platform": {"system": f"{platform.system()} {platform.release()}"} | machine.hardware(device),
        "resumes": [],
    }


def describe_plugin(entry: Entry) -> dict[str, Any]:
    return {
        "kind": entry.kind,
        "name": entry.plugin.name,
        "package": entry.package,
        "version": entry.version,
        "source": source_digest([Path(inspect.getfile(entry.plugin.cls))]),
    }


def source_digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def git_state() -> dict[str, Any] | None:
    """The commit of the working directory, if it is in a repository."""
    try:
        commit, changes = (
            subprocess.run(["git", "--no-optional-locks", *command], capture_output=True, check=True).stdout
            for command in (["rev-parse", "HEAD"], ["status", "--porcelain", "--untracked-files=no"])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return {"commit": commit.decode().strip(), "dirty": bool(changes)}
