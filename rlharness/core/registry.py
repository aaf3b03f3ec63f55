"""Finds the installed plugins."""

import dataclasses
from importlib.metadata import entry_points
from typing import NamedTuple

import pluggy

from rlharness.core import hooks
from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, BackendConfig
from rlharness.core.buffer import Buffer, BufferConfig
from rlharness.core.environment import Environment, EnvironmentConfig
from rlharness.core.errors import InputError, describe, suggest
from rlharness.core.exporter import Exporter, ExporterConfig
from rlharness.core.hooks import Entry, Plugin

OWN = "own"  # the name of a plugin that is given as a class, from Python


class Kind(NamedTuple):
    hook: str
    base: type
    config_base: type
    key: str  # where a config usually names such a plugin
    section: str  # and where it holds its options


KINDS = {
    "algo": Kind("rlharness_algorithms", Algorithm, object, "algo", "algo"),
    "env": Kind("rlharness_environments", Environment, EnvironmentConfig, "env", "env"),
    "agent": Kind("rlharness_agents", Agent, AgentConfig, "agent", "agent"),
    "backend": Kind("rlharness_backends", Backend, BackendConfig, "backend", "backend"),
    "buffer": Kind("rlharness_buffers", Buffer, BufferConfig, "algo.buffer", "algo.buffer"),
    "exporter": Kind("rlharness_exporters", Exporter, ExporterConfig, "export.formats", "export"),
}
GROUPS = ("algo", "env", "agent", "backend")  # a run has one of each


def kind_called(word: str) -> str | None:
    """A kind also answers to its hook's word, with or without the s: algorithm, environments."""
    plural = word.casefold().removesuffix("s") + "s"
    return next((kind for kind in KINDS if plural in (f"{kind}s", KINDS[kind].hook.partition("_")[2])), None)


class Registry:
    """All that the entry-point group `rlharness` offers. A broken package only loses its own plugins."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.broken: dict[str, str] = {}
        for point in entry_points(group="rlharness"):
            assert point.dist is not None
            try:
                self.add(point.load(), point.dist.name, point.dist.version)
            except Exception as error:
                self.broken[point.dist.name] = describe(error)

    def add(self, namespace: object, package: str, version: str) -> None:
        """Take the plugins that the hooks of one module or object return."""
        manager = pluggy.PluginManager("rlharness")
        manager.add_hookspecs(hooks)
        manager.register(namespace)
        manager.check_pending()
        found = [
            Entry(kind, checked(plugin, KINDS[kind], plugin.name), package, version)
            for kind in KINDS
            for plugins in getattr(manager.hook, KINDS[kind].hook)()
            for plugin in plugins
        ]
        self.entries += found

    def names(self, kind: str) -> list[str]:
        return sorted({entry.plugin.name for entry in self.entries if entry.kind == kind})

    def find(self, kind: str, name: str, key: str = "") -> Entry:
        """`key` is where the config names it, if not under its kind."""
        found = [entry for entry in self.entries if (entry.kind, entry.plugin.name) == (kind, name)]
        if len(found) > 1:
            packages = " and ".join(entry.package for entry in found)
            raise InputError(f"{kind}={name} is offered by {packages}. Uninstall one of them.")
        if not found:
            raise self.unknown(key or kind, name, self.names(kind))
        return found[0]

    def unknown(self, key: str, name: str, choices: list[str]) -> InputError:
        if name == OWN:
            kind = next(it for it in KINDS if key.endswith(KINDS[it].key))
            return InputError(
                f"{key}={OWN} stands for a class from a script or notebook. Give it again in Python, as "
                f"{kind}=MyClass. The run's manifest.json has its name, under plugins."
            )
        broken = "".join(f"\n{package} failed to load: {why}" for package, why in self.broken.items())
        return InputError(f"{key}={name} is not known. {suggest(name, choices, f'{key}=')}{broken}")


def checked(plugin: Plugin, kind: Kind, name: str) -> Plugin:
    if not isinstance(plugin.cls, type) or not issubclass(plugin.cls, kind.base):
        raise InputError(f"{name} must inherit from rlharness.{kind.base.__name__}.")
    if missing := sorted(getattr(plugin.cls, "__abstractmethods__", ())):
        raise InputError(f"{name} must define {', '.join(missing)}.")
    if kind.base is Exporter and not hasattr(plugin.cls, "suffix"):
        raise InputError(f"{name} must define suffix.")
    if not dataclasses.is_dataclass(plugin.config):
        raise InputError(f"the config of {name} must be a dataclass.")
    if not issubclass(plugin.config, kind.config_base):
        raise InputError(f"the config of {name} must inherit from rlharness.{kind.config_base.__name__}.")
    plugin.config()  # every option needs a default
    return plugin
