"""Makes a Gymnasium environment from its id, and says what to do when that fails."""

import importlib
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rlharness.core.errors import InputError, describe, nearest

# Packages that register their ids only when imported, by the start of those ids.
PROVIDERS = {"ALE/": "ale_py", "MiniGrid-": "minigrid"}
REQUIREMENTS = {
    "ale_py": '"gymnasium[atari]"',
    "minigrid": "minigrid",
    "gymnasium.envs.box2d": '"gymnasium[box2d]"',
    "gymnasium.envs.mujoco": '"gymnasium[mujoco]"',
    "gymnasium.envs.phys2d": '"gymnasium[jax]"',
    "gymnasium.envs.tabular": '"gymnasium[jax]"',
}


def named_modules(env_id: str) -> list[str]:
    """The module that registers an id, unless Gymnasium does."""
    module, _, name = env_id.rpartition(":")
    return [module] if module else [known for start, known in PROVIDERS.items() if name.startswith(start)]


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


def make(env_id: str, max_episode_steps: int | None, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    spec = find_spec(env_id)
    # The harness checks shapes itself, and the checker's warnings are for an environment's author.
    arguments = {"max_episode_steps": max_episode_steps, "disable_env_checker": True, **kwargs}
    try:
        return gymnasium.make(spec.id, **arguments)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise cannot_load(env_id, str(spec.entry_point), error) from error
    except Exception as error:
        given = f" with env.kwargs={kwargs}" if kwargs else ""
        cause = describe(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"env.id={env_id} could not be made{given}. {cause}") from error


def cannot_load(env_id: str, module: str, error: Exception) -> InputError:
    for start, requirement in REQUIREMENTS.items():
        if module.startswith(start) and "deprecated" not in str(error):
            return InputError(f"env.id={env_id} needs a package that is missing: pip install {requirement}")
    is_lost = isinstance(error, ModuleNotFoundError) and module.startswith(str(error.name))
    hint = ". It must be installed, in the working directory, or on PYTHONPATH." if is_lost else ""
    return InputError(f"env.id={env_id} could not be loaded. {describe(error)}{hint}")
