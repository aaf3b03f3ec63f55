"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.BackendConfig):
    trace_nan: bool = rlharness.option(True, help="Name the operation that gave a NaN gradient. It is slow.")


class ExampleBackend(rlharness.Backend):
    """Runs eagerly on the CPU, with torch's anomaly detection.

    Set `self.device` for other hardware, override `once` and `repeat` to wrap each step, or inherit from
    `rlharness.CPU` to compile.
    """

    @contextmanager
    def activated(self) -> Iterator[None]:
        """The whole run is inside this."""
        with super().activated(), torch.autograd.set_detect_anomaly(self.config.trace_nan):
            yield


@rlharness.hookimpl
def rlharness_backends() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleBackend)]
