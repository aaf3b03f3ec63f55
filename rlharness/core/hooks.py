"""The hooks through which every plugin, built in or not, makes itself known."""

from dataclasses import dataclass
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("rlharness")
hookimpl = pluggy.HookimplMarker("rlharness")


@dataclass(frozen=True)
class Plugin:
    """The name that users type, a dataclass of options, and the class that is built from them."""

    name: str
    config: type[Any]
    cls: type[Any]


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
def rlharness_environments() -> list[Plugin]:  # type: ignore[empty-body]
    """Choices for `env=`."""
