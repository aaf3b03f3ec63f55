"""Where builds are kept between runs."""

import functools
import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import torch

from rlharness.backends import native
from rlharness.core import machine
from rlharness.core.files import cache_folder, published

MOST_BYTES = 2**30


def path(name: str, text: str, device: torch.device) -> Path:
    """The file for a recorded step. A seed or a learning rate is in no recording, so it changes nothing."""
    key = (
        text,
        [source.read_bytes() for source in sorted(Path(__file__).parent.glob("*.py"))],
        torch.__version__,
        compiler_version(),
        machine.hardware(device),
        torch.get_num_threads(),
        torch.get_deterministic_debug_mode(),
        sorted(item for item in os.environ.items() if item[0].startswith("TORCHINDUCTOR_CPP_")),
    )
    return cache_folder() / "builds" / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.pt2"


def used(path: Path) -> bool:
    """Whether a file is there. It will be the last to be deleted."""
    with suppress(OSError):  # the cache may be read-only
        os.utime(path)
    return path.exists()


def keep(file: Path, path: Path) -> None:
    """Copy a file in. Past `MOST_BYTES`, those that have gone unused for longest make room."""
    with published(path) as draft:
        shutil.copyfile(file, draft)
    with suppress(OSError):  # another run may be at the same work
        room = MOST_BYTES
        for entry in sorted(os.scandir(path.parent), key=lambda entry: -entry.stat().st_mtime_ns):
            room -= entry.stat().st_size
            if room < 0:
                Path(entry).unlink()


@functools.cache
def compiler_version() -> str:
    """Empty for a broken compiler, which the build will report."""
    answer = subprocess.run([native.compiler(), "--version"], capture_output=True, text=True)
    return answer.stdout.partition("\n")[0]
