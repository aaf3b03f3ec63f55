"""Where builds are kept between runs."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

import torch

from rlharness.backends import native, rewrites
from rlharness.core import machine
from rlharness.core.files import cache_folder


def path(name: str, text: str, device: torch.device) -> Path:
    """The file for a recorded step. A seed or a learning rate is in no recording, so it changes nothing."""
    key = (
        text,
        [Path(module.__file__ or "").read_bytes() for module in (native, rewrites)],
        torch.__version__,
        compiler_version(),
        machine.hardware(device),
        torch.get_num_threads(),
        torch.get_deterministic_debug_mode(),
        sorted(item for item in os.environ.items() if item[0].startswith("TORCHINDUCTOR_CPP_")),
    )
    return cache_folder() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.pt2"


@functools.cache
def compiler_version() -> str:
    """Empty for a broken compiler, which the build will report."""
    answer = subprocess.run([native.compiler(), "--version"], capture_output=True, text=True)
    return answer.stdout.partition("\n")[0]
