"""The kinds of plugin, and what each demands of a class and its config."""

import dataclasses
import json
import re
from typing import NamedTuple

from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, BackendConfig
from rlharness.core.buffer import Buffer, BufferConfig
from rlharness.core.deployment import Deployment, DeploymentConfig
from rlharness.core.environment import Environment, EnvironmentConfig
from rlharness.core.errors import InputError, describe, suggest
from rlharness.core.exporter import Exporter, ExporterConfig
from rlharness.core.hooks import Plugin
from rlharness.core.logger import Logger, LoggerConfig
from rlharness.core.options import parse, to_plain

OWN = "own"  # the name of a plugin that is given as a class, from Python
# Hydra, YAML or the config would take these for something else than a name.
RESERVED = (OWN, "none", "null", "true", "false", "inf", "nan")


class Kind(NamedTuple):
    hook: str
    base: type
    config_base: type
    key: str  # where a config usually names such a plugin
    section: str  # and where it holds its options
    is_neutral: bool = False  # whether the bits of training are the same with any plugin of the kind


KINDS = {
    "algo": Kind("rlharness_algorithms", Algorithm, object, "algo", "algo"),
    "env": Kind("rlharness_environments", Environment, EnvironmentConfig, "env", "env"),
    "agent": Kind("rlharness_agents", Agent, AgentConfig, "agent", "agent"),
    "backend": Kind("rlharness_backends", Backend, BackendConfig, "backend", "backend"),
    "deploy": Kind("rlharness_deployments", Deployment, DeploymentConfig, "deploy", "deploy", True),
    "buffer": Kind("rlharness_buffers", Buffer, BufferConfig, "algo.buffer", "algo.buffer"),
    "exporter": Kind("rlharness_exporters", Exporter, ExporterConfig, "export.formats", "export", True),
    "logger": Kind("rlharness_loggers", Logger, LoggerConfig, "logger", "logger.{name}", True),
}
GROUPS = ("algo", "env", "agent", "backend", "deploy")  # a run has one of each


def kind_called(word: str) -> str | None:
    """A kind also answers to its hook's word, with or without the s: algorithm, environments."""
    plural = word.casefold().removesuffix("s") + "s"
    return next((kind for kind in KINDS if plural in (f"{kind}s", KINDS[kind].hook.partition("_")[2])), None)


def checked_kind(word: str) -> str:
    if (kind := kind_called(word)) is None:
        raise InputError(f"{word} is not a kind of plugin. {suggest(word, KINDS)}")
    return kind


def checked_name(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]([\w-]{0,62}[A-Za-z0-9])?", name, re.ASCII)):
        raise InputError(
            f"{name!r} cannot be a plugin's name. Use up to 64 letters, digits, _ and -, as in my_plugin2."
        )
    if name.casefold() in RESERVED:
        raise InputError(f"{name} cannot be a plugin's name, as it has a meaning of its own in a config.")
    return name


def checked(plugin: Plugin, kind: Kind, name: str) -> Plugin:
    if not isinstance(plugin.cls, type) or not issubclass(plugin.cls, kind.base):
        raise InputError(f"{name} must inherit from rlharness.{kind.base.__name__}.")
    if missing := sorted(getattr(plugin.cls, "__abstractmethods__", ())):
        raise InputError(f"{name} must define {', '.join(missing)}.")
    if kind.base is Exporter and not hasattr(plugin.cls, "suffix"):
        raise InputError(f"{name} must define suffix.")
    if kind.base is Logger:
        events = [it for it in dir(Logger) if it.startswith("on_")]
        for method in (it for it in dir(plugin.cls) if it.startswith("on_") and it not in events):
            raise InputError(f"{method} of {name} is no event. {suggest(method, events)}")
    if not dataclasses.is_dataclass(plugin.config):
        raise InputError(f"the config of {name} must be a dataclass.")
    if not issubclass(plugin.config, kind.config_base):
        raise InputError(f"the config of {name} must inherit from rlharness.{kind.config_base.__name__}.")
    for field in dataclasses.fields(plugin.config):
        if field.name == "name":
            raise InputError(
                f"the config of {name} cannot have an option called name, which is the plugin's."
            )
        if field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"the option {field.name} of {name} needs a default.")
    try:
        defaults = to_plain(plugin.config())
        json.dumps(defaults)
        parse(plugin.config, defaults)
    except Exception as error:
        raise InputError(
            f"the defaults of {name} must be plain values that fit their types. {describe(error)}"
        ) from error
    return plugin
