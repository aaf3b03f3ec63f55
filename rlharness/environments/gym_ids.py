"""Gymnasium environments by their id, and what to do when one cannot be made."""

import importlib
import re
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rlharness.core.errors import InputError, describe, nearest
from rlharness.core.options import option
from rlharness.core.streams import Streams
from rlharness.environments import gym_wrappers
from rlharness.environments.gym import GymBatch, GymBatchConfig
from rlharness.environments.gym_layers import Env

# Packages that register their ids only when imported, by a pattern of those ids.
PROVIDERS = {r"ALE/|\w+NoFrameskip-": "ale_py", "MiniGrid-": "minigrid"}
REQUIREMENTS = {
    "ale_py": '"rlharness[atari]"',
    "minigrid": '"rlharness[minigrid]"',
    "gymnasium.envs.box2d": '"rlharness[box2d]"',
    "gymnasium.envs.mujoco": '"rlharness[mujoco]"',
    "gymnasium.envs.phys2d": '"gymnasium[jax]"',
    "gymnasium.envs.tabular": '"gymnasium[jax]"',
}


@dataclass(frozen=True)
class GymConfig(GymBatchConfig):
    id: str | None = option(None, help="A registered id such as Acrobot-v1, or module:Id-v0.")
    atari: bool = option(True, help="Give an Atari game's screen and rewards the standard preprocessing.")


class Gym(GymBatch):
    """Any Gymnasium environment, chosen by env.id."""

    def __init__(self, config: GymConfig, streams: Streams) -> None:
        if not config.id:
            raise InputError("env=gym needs env.id, as in env.id=Acrobot-v1.")
        frames = 4 if is_atari(config) and "FrameStack" not in str(config.wrappers) else 1
        super().__init__(config, streams, config.id, named_modules(config.id), frames)

    def make(self) -> Env:
        config = self.config
        specs = gym_wrappers.parse_specs(config.wrappers)
        limit, kwargs = config.max_episode_steps, config.kwargs
        if atari := is_atari(config):
            specs = [*gym_wrappers.atari(kwargs.get("frameskip", 4), limit), *specs]
            limit, kwargs = None, kwargs | {"frameskip": 1}
        return gym_wrappers.wrap(make(config.id, limit, kwargs), specs, counts_lives=atari)


def is_atari(config: Any) -> bool:
    """Whether the standard preprocessing applies. It does not if the config has its own."""
    spec = find_spec(config.id)
    obs_type = (spec.kwargs | config.kwargs).get("obs_type")
    is_screen = str(spec.entry_point).startswith("ale_py") and obs_type != "ram"
    return config.atari and is_screen and "AtariPreprocessing" not in str(config.wrappers)


def named_modules(env_id: str) -> list[str]:
    """The module that registers an id, unless Gymnasium does."""
    module, _, name = env_id.rpartition(":")
    return [module] if module else [known for start, known in PROVIDERS.items() if re.match(start, name)]


def find_spec(env_id: str) -> EnvSpec:
    """The registration of `Name-v0`, or of `module:Name-v0` once the module is imported."""
    name = env_id.rpartition(":")[2]
    for module in named_modules(env_id):
        try:
            importlib.import_module(module)
        except Exception as error:
            raise cannot_load(env_id, module, error) from error
    if name not in gymnasium.registry:
        match = nearest(name, gymnasium.registry)
        hint = f" Did you mean {env_id.removesuffix(name)}{match}?" if match else ""
        own = "For your own, use module:Id-v0, or call rlharness from the script that registers it."
        raise InputError(f"env.id={env_id} is not a registered Gymnasium id.{hint} {own}")
    return gymnasium.registry[name]


def make(env_id: str, max_episode_steps: int | None, kwargs: dict[str, Any]) -> Env:
    spec = find_spec(env_id)
    # The harness checks shapes itself, and the checker's warnings are for an environment's author.
    arguments = {"max_episode_steps": max_episode_steps, "disable_env_checker": True, **kwargs}
    try:
        env = gymnasium.make(spec.id, **arguments)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise cannot_load(env_id, str(spec.entry_point), error) from error
    except Exception as error:
        given = f" with env.kwargs={kwargs}" if kwargs else ""
        cause = describe(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"env.id={env_id} could not be made{given}. {cause}") from error
    gym_wrappers.expect_whole(env)
    return env


def cannot_load(env_id: str, module: str, error: Exception) -> InputError:
    for start, requirement in REQUIREMENTS.items():
        if module.startswith(start) and "deprecated" not in str(error):
            return InputError(f"env.id={env_id} needs a package that is missing: pip install {requirement}")
    is_lost = isinstance(error, ModuleNotFoundError) and module.startswith(str(error.name))
    hint = ". It must be installed, in the working directory, or on PYTHONPATH." if is_lost else ""
    return InputError(f"env.id={env_id} could not be loaded. {describe(error)}{hint}")
