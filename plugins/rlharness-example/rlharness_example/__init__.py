"""pyproject.toml names this module as an entry point, and rlharness calls the hooks in it."""

from pathlib import Path

from rlharness import BackendConfig, LoggerConfig, ONNXConfig, Plugin, hookimpl
from rlharness_example.corridor import Corridor, CorridorConfig
from rlharness_example.cross_entropy import CrossEntropy, CrossEntropyConfig
from rlharness_example.fourier import Fourier, FourierConfig
from rlharness_example.ort_format import ORTFormat
from rlharness_example.profiled import Profiled
from rlharness_example.recent import Recent, RecentConfig
from rlharness_example.spreadsheet import Spreadsheet

RLHARNESS_API = 1


@hookimpl
def rlharness_algorithms() -> list[Plugin]:
    return [Plugin("cem", CrossEntropyConfig, CrossEntropy)]


@hookimpl
def rlharness_environments() -> list[Plugin]:
    return [Plugin("corridor", CorridorConfig, Corridor)]


@hookimpl
def rlharness_agents() -> list[Plugin]:
    return [Plugin("fourier", FourierConfig, Fourier)]


@hookimpl
def rlharness_backends() -> list[Plugin]:
    return [Plugin("profiled", BackendConfig, Profiled)]


@hookimpl
def rlharness_buffers() -> list[Plugin]:
    return [Plugin("recent", RecentConfig, Recent)]


@hookimpl
def rlharness_exporters() -> list[Plugin]:
    return [Plugin("ort", ONNXConfig, ORTFormat)]


@hookimpl
def rlharness_loggers() -> list[Plugin]:
    return [Plugin("csv", LoggerConfig, Spreadsheet)]


@hookimpl
def rlharness_configs() -> list[Path]:
    return [Path(__file__).with_name("conf")]
