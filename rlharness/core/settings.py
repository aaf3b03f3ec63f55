"""The process-wide settings that the bits of a run depend on."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch.utils.deterministic

# The variables that choose other kernels.
VARIABLES = (
    *("ATEN_CPU_CAPABILITY", "MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA"),
    *("ONEDNN_DEFAULT_FPMATH_MODE", "OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES"),
    *("CUBLAS_WORKSPACE_CONFIG", "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"),
)


class Setting(NamedTuple):
    get: Callable[[], Any]
    put: Callable[[Any], Any]
    usual: Any = None

    def move_to(self, value: Any) -> None:
        if self.get() != value:
            self.put(value)


def attribute(owner: object, name: str, usual: Any) -> Setting:
    return Setting(lambda: getattr(owner, name), lambda value: setattr(owner, name, value), usual)


def variable(name: str) -> Setting:
    return Setting(
        lambda: os.environ.get(name),
        lambda value: os.environ.pop(name) if value is None else os.environ.update({name: value}),
    )


def set_default_device(device: torch.device) -> None:
    torch.set_default_device(None if device.type == "cpu" else device)  # naming the CPU slows every call


THREADS = Setting(torch.get_num_threads, torch.set_num_threads)
# use_deterministic_algorithms does the same, but takes a second to import the compiler.
DETERMINISM = Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode)
FIXED = (
    Setting(torch.get_default_dtype, torch.set_default_dtype, torch.float32),
    Setting(torch.get_default_device, set_default_device, torch.device("cpu")),
    Setting(torch.is_grad_enabled, torch.set_grad_enabled, True),
    Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "highest"),
    Setting(lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal, False),
    # Deterministic mode would otherwise fill every fresh tensor with NaN first.
    attribute(torch.utils.deterministic, "fill_uninitialized_memory", False),
    attribute(torch.backends.mkldnn, "enabled", True),
    attribute(torch.backends.cudnn, "benchmark", False),
    attribute(torch.backends.cudnn, "allow_tf32", False),
)
ALL = (THREADS, DETERMINISM, *FIXED, *map(variable, VARIABLES))


@contextmanager
def preserved_settings() -> Iterator[None]:
    """Afterwards, they are as they were."""
    before = [setting.get() for setting in ALL]
    try:
        yield
    finally:
        for setting, value in zip(ALL, before, strict=True):
            setting.move_to(value)


def pin_settings(threads: int, deterministic: bool) -> None:
    THREADS.put(threads)  # even if torch has that count, as MKL and OpenMP keep their own
    DETERMINISM.move_to(2 if deterministic else 0)
    for setting in FIXED:
        setting.move_to(setting.usual)
