"""The hooks through which every plugin, built in or not, makes itself known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

HARNESS = "rlharness"  # the name of the package, of its entry-point group, and of its hooks
API_VERSION = 1

hookspec = pluggy.HookspecMarker(HARNESS)
hookimpl = pluggy.HookimplMarker(HARNESS)


@dataclass(frozen=True)
class Plugin:
    """The name that users type, a dataclass of options, and the class that is built from them."""

    name: str
    config: type[Any]
    cls: type[Any]


class Entry(NamedTuple):
    kind: str
    plugin: Plugin
    package: str
    version: str  # empty for what is in no package
    origins: tuple[Any, ...] = ()  # the module, or a script's classes and functions, that it then comes from

    @property
    def code(self) -> tuple[Any, ...]:
        return self.plugin.cls, *self.origins


@dataclass(frozen=True)
class Choice:
    """A plugin, with values for its options."""

    entry: Entry
    options: Any

    @property
    def name(self) -> str:
        return self.entry.plugin.name

    @property
    def cls(self) -> Any:
        return self.entry.plugin.cls


@hookspec
def rlharness_agents() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `agent=`."""


@hookspec
def rlharness_algorithms() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `algo=`."""


@hookspec
def rlharness_backends() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `backend=`."""


@hookspec
def rlharness_buffers() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `algo.buffer=`."""


@hookspec
def rlharness_deployments() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `deploy=`."""


@hookspec
def rlharness_environments() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `env=`."""


@hookspec
def rlharness_exporters() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `export.formats=`."""


@hookspec
def rlharness_loggers() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `logger=`."""


@hookspec
def rlharness_configs() -> list[Path]:  # type: ignore[empty-body]
    """Folders of YAML, laid out like conf/: `preset/ALGO_ENV.yaml`, `env/NAME.yaml` and so on."""
