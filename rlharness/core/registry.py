"""Finds the plugins of installed packages, and of the modules that a config names."""

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import gymnasium
import pluggy

from rlharness.core import hooks
from rlharness.core.errors import InputError, UnknownPluginError, describe, suggest
from rlharness.core.hooks import API_VERSION, HARNESS, Entry, Plugin
from rlharness.core.imports import users_module
from rlharness.core.kinds import GROUPS, KINDS, OWN, checked, checked_name
from rlharness.core.settings import preserved_settings
from rlharness.core.streams import preserved_globals

SWITCH = "RLHARNESS_NO_PLUGINS"


def is_switched_off() -> bool:
    return os.environ.get(SWITCH, "").lower() not in ("", "0", "false", "no", "off")


class Registry:
    """All that the entry-point group `rlharness` offers. A broken package only loses its own plugins."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.folders: dict[Path, str] = {}  # of YAML, with their packages
        self.broken: dict[str, str] = {}
        self.namespaces: list[object] = []
        points = [(it.dist.name, it.dist.version, it) for it in entry_points(group=HARNESS) if it.dist]
        for package, version, point in sorted(points, key=lambda it: (it[0] != HARNESS, it[0], it[2].name)):
            if package == HARNESS:
                self.add(point.load(), package, version)
            elif not is_switched_off():
                self.try_to_add(point.load, package, version)

    def with_modules(self, names: Iterable[str]) -> "Registry":
        """A copy that also has the plugins of some modules on the import path."""
        more = copy.copy(self)
        vars(more).update({name: copy.copy(value) for name, value in vars(self).items()})
        for name in names:
            more.try_to_add(partial(plugin_module, name), name, "")
        return more

    def try_to_add(self, load: Callable[[], object], package: str, version: str) -> None:
        try:
            with without_side_effects():
                self.add(load(), package, version)
        except (Exception, SystemExit) as error:
            self.broken[package] = describe(error)

    def add(self, namespace: object, package: str, version: str) -> None:
        """Take all that the hooks of one module or object return, or else nothing."""
        if namespace in self.namespaces:
            return
        if (theirs := getattr(namespace, "RLHARNESS_API", 1)) != API_VERSION:
            raise InputError(
                f"it was written for version {theirs!r} of the plugin API, and this rlharness has version "
                f"{API_VERSION}. Upgrade the older of the two."
            )
        manager = pluggy.PluginManager(HARNESS)
        manager.add_hookspecs(hooks)
        manager.register(namespace, package)
        manager.check_pending()
        if not manager.get_hookcallers(namespace):
            raise InputError("it has no function that is marked with @rlharness.hookimpl.")
        origins = () if version else (package,)
        found = [
            Entry(kind, checked(plugin, KINDS[kind], checked_name(plugin.name)), package, version, origins)
            for kind in KINDS
            for plugin in answers(manager, KINDS[kind].hook, Plugin)
        ]
        folders = answers(manager, "rlharness_configs", Path)
        if lost := [folder for folder in folders if not folder.is_dir()]:
            raise InputError(f"its configs, {lost[0]}, are not a folder. Are they part of the package?")
        # Hydra would take any other folder for a group, even in runs that do not use the package.
        inner = {it.name for folder in folders for it in folder.iterdir() if it.is_dir()}
        if odd := inner - {*GROUPS, "preset", "__pycache__"}:
            raise InputError(f"its configs hold {min(odd)}/, but may hold only preset, {', '.join(GROUPS)}.")
        self.entries += found
        self.folders |= {folder.resolve(): package for folder in folders}
        self.namespaces.append(namespace)

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def names(self, kind: str) -> list[str]:
        return sorted({entry.plugin.name for entry in self.of_kind(kind)})

    def find(self, kind: str, name: str, key: str = "") -> Entry:
        """`key` is where the config names it, if not under its kind."""
        found = [entry for entry in self.of_kind(kind) if entry.plugin.name == name]
        if len(found) > 1:
            raise ambiguous(f"{kind}={name}", [entry.package for entry in found])
        if not found:
            raise self.unknown(kind, key or kind, name, self.names(kind))
        return found[0]

    def unknown(self, kind: str, key: str, name: str, choices: list[str]) -> InputError:
        if name == OWN:
            return InputError(
                f"{key}={OWN} stands for a class from a script or notebook. Give it again in Python, as "
                f"{kind}=MyClass. The run's manifest.json has its name, under plugins."
            )
        lines = [f"{key}={name} is not known. {suggest(name, choices, f'{key}=')}", *self.absences()]
        return UnknownPluginError("\n".join(lines), f"{kind}={name}")

    def absences(self) -> list[str]:
        """Why a plugin that the user expects may not be here."""
        switch = [f"Outside plugins are switched off, by --no-plugins or {SWITCH}."] * is_switched_off()
        return switch or [f"{package} failed to load: {why}" for package, why in self.broken.items()]


def ambiguous(choice: str, sources: Iterable[str]) -> InputError:
    return InputError(f"{choice} is offered by {' and '.join(sources)}. Rename or remove one of them.")


def answers(manager: pluggy.PluginManager, hook: str, kind: type) -> list[Any]:
    lists = getattr(manager.hook, hook)()
    if not all(isinstance(it, list | tuple) and all(isinstance(one, kind) for one in it) for it in lists):
        raise InputError(f"{hook} must return a list, in which each item is a {kind.__name__}.")
    return [one for it in lists for one in it]


def plugin_module(name: str) -> object:
    if is_switched_off():
        raise InputError(f"outside plugins are switched off, by --no-plugins or {SWITCH}.")
    return users_module(name)


@contextmanager
def without_side_effects() -> Iterator[None]:
    """Every run imports every installed plugin, so what an import does to the process is taken back."""
    ids = dict(gymnasium.registry)
    try:
        with preserved_settings(), preserved_globals(), redirect_stdout(sys.stderr):
            yield
    finally:
        gymnasium.registry.update(ids)  # new ids stay
