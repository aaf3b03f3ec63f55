"""The hooks through which every plugin, built in or not, makes itself known."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pluggy

hookspec = pluggy.HookspecMarker("rlharness")
hookimpl = pluggy.HookimplMarker("rlharness")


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
    version: str
    origins: tuple[Any, ...] = ()  # the classes and functions from a script that the plugin stands for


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
def rlharness_environments() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `env=`."""


@hookspec
def rlharness_exporters() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `export.formats=`."""
