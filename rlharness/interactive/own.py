"""Makes plugins of what a script or notebook defines, for the length of one call."""

import copy
import dataclasses
import functools
import inspect
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_type_hints

import gymnasium
from gymnasium.wrappers import TimeLimit
from torch import nn

from rlharness.agents.network import Network, NetworkConfig
from rlharness.blocks.own_encoder import OwnEncoder
from rlharness.core.errors import InputError, describe, suggest
from rlharness.core.hooks import Entry, Plugin
from rlharness.core.kinds import KINDS, OWN, checked
from rlharness.core.options import option
from rlharness.core.registry import Registry
from rlharness.core.spaces import Space
from rlharness.core.streams import Streams
from rlharness.environments import gym_wrappers
from rlharness.environments.game import Game, GameConfig
from rlharness.environments.gym import GymBatch, GymBatchConfig
from rlharness.environments.gym_layers import Env

MADE = weakref.WeakValueDictionary[int, Env]()


def registry_with(own: Mapping[str, Any]) -> Registry:
    registry = Registry()
    for kind, given in own.items():
        if kind not in KINDS:
            hint = (
                suggest(kind, KINDS) if callable(given) else f'Give options as text, as in "{kind}={given}".'
            )
            raise InputError(f"{kind}= is not a kind of component. {hint}")
        if not callable(given):
            hint = f' For a name, write "{KINDS[kind].key}={given}".' if isinstance(given, str) else ""
            raise InputError(f"{kind}= takes a class, or a function that makes one, not {given!r}.{hint}")
        plugin = checked(plugin_for(kind, given), KINDS[kind], name_of(given))
        registry.entries.append(Entry(kind, plugin, name_of(given), "", origins(given)))
    return registry


def with_own(options: dict[str, Any]) -> tuple[Registry, dict[str, Any]]:
    """A registry with the classes among the options of an export, and the other options."""
    own = {key: options.pop(key) for key in list(options) if key in KINDS}
    return registry_with(own), ({"formats": [OWN]} if "exporter" in own else {}) | options


def choosing(own: Mapping[str, Any], overrides: Sequence[str]) -> list[str]:
    for override in overrides:
        if (kind := str(override).partition("=")[0]) in (keys := {KINDS[it].key: own[it] for it in own}):
            hint = " For learned memory of your own, inherit from rlharness.Agent." * (kind == "agent")
            raise InputError(f'{kind} is given twice: as "{override}", and as {name_of(keys[kind])}.{hint}')
    return [f"{KINDS[kind].key}={OWN}" for kind in own]


def plugin_for(kind: str, given: Any) -> Plugin:
    if (inspect.isclass(given) and issubclass(given, KINDS[kind].base)) or kind not in ("env", "agent"):
        return Plugin(OWN, config_of(given, KINDS[kind].config_base), given)
    if kind == "agent":
        return network_plugin(given)
    return game_plugin(given) if makes_a_game(unwrapped(given)) else environment_plugin(given)


def makes_a_game(given: Any) -> bool:
    """By PettingZoo's conventions: a subclass of ParallelEnv, or a module's `parallel_env`."""
    if inspect.isclass(given):
        return any(base.__name__ == "ParallelEnv" for base in given.__mro__)
    return name_of(given) == "parallel_env" or given.__module__ == "pettingzoo.utils.conversions"


def config_of(cls: Any, fallback: type) -> type:
    """The dataclass that `__init__` annotates its `config` with."""
    hint: Any = get_type_hints(cls.__init__).get("config")
    if dataclasses.is_dataclass(hint):
        return hint  # type: ignore[return-value]
    return fallback if dataclasses.is_dataclass(fallback) else dataclasses.make_dataclass("NoOptions", [])


def environment_plugin(factory: Callable[..., Env]) -> Plugin:
    class OwnEnvironment(GymBatch):
        def __init__(self, config: GymBatchConfig, streams: Streams) -> None:
            super().__init__(config, streams, name_of(factory), [])

        def make(self) -> Env:
            config = self.config
            gym_wrappers.expect_whole(env := made_by(factory, config.kwargs))
            env = TimeLimit(env, config.max_episode_steps) if config.max_episode_steps else env
            return gym_wrappers.wrap(env, gym_wrappers.parse_specs(config.wrappers), counts_lives=False)

    return Plugin(OWN, GymBatchConfig, OwnEnvironment)


def game_plugin(factory: Callable[..., Any]) -> Plugin:
    class OwnGame(Game):
        def __init__(self, config: GameConfig, streams: Streams) -> None:
            super().__init__(config, streams, name_of(factory))

        def make(self) -> Any:
            return made_by(factory, self.config.kwargs)

    return Plugin(OWN, GameConfig, OwnGame)


def made_by(factory: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    try:
        env = factory(**copy.deepcopy(kwargs))
    except Exception as error:
        raise InputError(f"{name_of(factory)} could not be made. {describe(error)}") from error
    if isinstance(env, gymnasium.Env):
        if id(env.unwrapped) in MADE:
            raise InputError(
                f"{name_of(factory)} returned the same environment twice. Each call must make a new one."
            )
        MADE[id(env.unwrapped)] = env.unwrapped
    return env


@dataclass(frozen=True)
class OwnNetworkConfig(NetworkConfig):
    hidden: tuple[int, ...] = option(
        (), at_least=1, help="Hidden layers after the network, in each of its heads."
    )


def network_plugin(given: Any) -> Plugin:
    class OwnAgent(Network):
        compiles = getattr(unwrapped(given), "compiles", False)

        def new_encoder(self, space: Space, frames: int) -> OwnEncoder:
            return OwnEncoder(space, self.config.normalize_obs, frames, functools.partial(network, given))

        def action_critic(self, action_size: int) -> nn.Module:
            # One linear layer would favour the same action in every state.
            return self.new_mlp([self.size + action_size, *(self.config.hidden or (256, 256)), 1])

    return Plugin(OWN, OwnNetworkConfig, OwnAgent)


def network(given: Any, space: Space) -> Any:
    """Always a copy, because a function may return the same module each time."""
    if not isinstance(given, nn.Module):
        first = next(iter(inspect.signature(given).parameters.values()), None)
        wants_space = first and first.default is first.empty and first.kind <= first.POSITIONAL_OR_KEYWORD
        try:
            given = given(space) if wants_space else given()
        except Exception as error:
            why = f"It is called with {'the observation space' if wants_space else 'no argument'}"
            raise InputError(f"{name_of(given)} could not be made. {why}. {describe(error)}") from error
    return copy.deepcopy(given).cpu() if isinstance(given, nn.Module) else given


def unwrapped(given: Any) -> Any:
    return unwrapped(given.func) if isinstance(given, functools.partial) else given


def origins(given: Any) -> tuple[Any, ...]:
    """The user's classes and functions, without torch's own."""
    given = unwrapped(given)
    is_built = isinstance(given, nn.Module)
    found = map(type, given.modules()) if is_built else [given if hasattr(given, "__name__") else type(given)]
    return *[given] * is_built, *(it for it in found if it.__module__.partition(".")[0] != "torch")


def name_of(given: Any) -> str:
    given = unwrapped(given)
    return getattr(given, "__name__", type(given).__name__).strip("<>")
