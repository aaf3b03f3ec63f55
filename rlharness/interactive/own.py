"""Makes plugins of what a script or notebook defines, for the length of one call."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_type_hints

from gymnasium.wrappers import TimeLimit
from torch import nn

from rlharness.agents.network import Network, NetworkConfig
from rlharness.blocks.encoder import OwnEncoder
from rlharness.core.errors import InputError, describe, suggest
from rlharness.core.hooks import Plugin
from rlharness.core.options import option
from rlharness.core.registry import KINDS, OWN, Entry, Registry, checked
from rlharness.core.spaces import Space
from rlharness.core.streams import Streams
from rlharness.environments import gym_wrappers
from rlharness.environments.gym import GymBatch, GymBatchConfig
from rlharness.environments.gym_layers import Env


def registry_with(own: Mapping[str, Any]) -> Registry:
    registry = Registry()
    for kind, given in own.items():
        if kind not in KINDS:
            hint = (
                suggest(kind, KINDS) if callable(given) else f'Give options as text, as in "{kind}={given}".'
            )
            raise InputError(f"{kind}= is not a kind of component. {hint}")
        if not callable(given):
            hint = f' For a name, write "{kind}={given}".' if isinstance(given, str) else ""
            raise InputError(f"{kind}= takes a class, or a function that makes one, not {given!r}.{hint}")
        plugin = checked(plugin_for(kind, given), KINDS[kind], name_of(given))
        registry.entries.append(Entry(kind, plugin, name_of(given), "", origins(given)))
    return registry


def choosing(own: Mapping[str, Any], overrides: Sequence[str]) -> list[str]:
    for override in overrides:
        if (kind := str(override).partition("=")[0]) in own:
            raise InputError(f'{kind} is given twice: as "{override}", and as {name_of(own[kind])}.')
    return [f"{kind}={OWN}" for kind in own]


def plugin_for(kind: str, given: Any) -> Plugin:
    if (inspect.isclass(given) and issubclass(given, KINDS[kind].base)) or kind in ("algo", "backend"):
        return Plugin(OWN, config_of(given, KINDS[kind].config_base), given)
    return environment_plugin(given) if kind == "env" else network_plugin(given)


def config_of(cls: Any, fallback: type) -> type:
    """The dataclass that `__init__` annotates its `config` with."""
    hint: Any = get_type_hints(cls.__init__).get("config")
    return next(
        it
        for it in (hint, fallback, dataclasses.make_dataclass("NoOptions", []))
        if dataclasses.is_dataclass(it)
    )


def environment_plugin(factory: Callable[..., Env]) -> Plugin:
    name = name_of(factory)

    class OwnEnvironment(GymBatch):
        def __init__(self, config: GymBatchConfig, streams: Streams) -> None:
            super().__init__(config, streams, name, [])

        def make(self) -> Env:
            config = self.config
            try:
                env = factory(**copy.deepcopy(config.kwargs))
            except Exception as error:
                raise InputError(f"{name} could not be made. {describe(error)}") from error
            gym_wrappers.expect_whole(env)
            env = TimeLimit(env, config.max_episode_steps) if config.max_episode_steps else env
            return gym_wrappers.wrap(env, gym_wrappers.parse_specs(config.wrappers), counts_lives=False)

    return Plugin(OWN, GymBatchConfig, OwnEnvironment)


@dataclass(frozen=True)
class OwnNetworkConfig(NetworkConfig):
    hidden: tuple[int, ...] = option(
        (), at_least=1, help="Hidden layers after the network, in each of its heads."
    )


def network_plugin(given: Any) -> Plugin:
    def make(space: Space) -> nn.Module:
        if isinstance(given, nn.Module):
            return copy.deepcopy(given).cpu()
        parameters = list(inspect.signature(given).parameters.values())
        wants_space = parameters and parameters[0].default is parameters[0].empty
        try:
            return (
                given(space)
                if wants_space and parameters[0].kind <= parameters[0].POSITIONAL_OR_KEYWORD
                else given()
            )
        except Exception as error:
            raise InputError(
                f"{name_of(given)} must take the observation space, or no argument. {describe(error)}"
            ) from error

    class OwnAgent(Network):
        compiles = getattr(unwrapped(given), "compiles", False)

        def new_encoder(self, space: Space, frames: int) -> OwnEncoder:
            return OwnEncoder(space, self.config.normalize_obs, frames, make)

    return Plugin(OWN, OwnNetworkConfig, OwnAgent)


def unwrapped(given: Any) -> Any:
    return unwrapped(given.func) if isinstance(given, functools.partial) else given


def origins(given: Any) -> tuple[Any, ...]:
    """The user's classes and functions, without torch's and Python's own."""
    given = unwrapped(given)
    if isinstance(given, nn.Module):
        found = list(map(type, given.modules()))
    else:
        found = [given if hasattr(given, "__name__") else type(given)]
    return tuple(it for it in found if it.__module__.partition(".")[0] != "torch")


def name_of(given: Any) -> str:
    given = unwrapped(given)
    return getattr(given, "__name__", type(given).__name__).strip("<>")
