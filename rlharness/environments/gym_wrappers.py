"""Wrappers that a config names, and those that Atari and MiniGrid need."""

import importlib
import inspect
import json
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlharness.core.errors import InputError, describe, suggest

Spec = dict[str, Any]  # a wrapper's `name`, and its arguments

# These learn from the episodes, so evaluation and the model files would lack what they had learned.
REPLACED = {"NormalizeObservation": "agent.normalize_obs", "NormalizeReward": "algo.normalize_reward"}


class Scorekeeper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Sits below the other wrappers, where it sees the rewards as the environment gave them."""

    def __init__(self, env: gymnasium.Env[Any, Any], specs: Sequence[Spec], counts_lives: bool) -> None:
        super().__init__(env)
        self.above = tuple(json.dumps(spec) for spec in specs)
        self.counts_lives, self.lives, self.score = counts_lives, 0, 0.0

    def step(self, action: Any) -> Any:
        answer = self.env.step(action)
        self.score += float(np.sum(answer[1]))  # type: ignore[call-overload]
        return answer

    def report(self) -> tuple[float, bool]:
        """The score since the last report, and whether a life was lost."""
        lives = self.get_wrapper_attr("ale").lives() if self.counts_lives else 0
        report, self.score, self.lives = (self.score, lives < self.lives), 0.0, lives
        return report


def expect_whole(env: Any) -> None:
    if not isinstance(env, gymnasium.Env):
        hint = " For several players, return it from make() in a subclass of rlharness.Game."
        raise InputError(
            f"an environment must be a gymnasium.Env, not a {type(env).__name__}."
            + hint * (hasattr(env, "possible_agents") and not hasattr(env, "agent_iter"))
        )
    inner = type(env.unwrapped)
    missing = [key for key in ("observation_space", "action_space") if getattr(env, key, None) is None]
    missing += [key for key in ("reset", "step") if getattr(inner, key) is getattr(gymnasium.Env, key)]
    if missing:
        raise InputError(f"{inner.__name__} must define {' and '.join(missing)}.")
    takes = inspect.signature(env.unwrapped.reset).parameters.values()
    if not any(it.name == "seed" or it.kind is it.VAR_KEYWORD for it in takes):
        raise InputError(f"{inner.__name__} must define reset(self, *, seed=None, options=None).")
    while isinstance(env, gymnasium.Wrapper):
        expect_exportable(type(env))
        env = env.env


def expect_exportable(wrapper: Any) -> None:
    if wrapper.__module__.startswith("gymnasium.") and (name := wrapper.__name__) in REPLACED:
        raise InputError(
            f"{name} would be missing from the model files. Use {REPLACED[name]}, which is on by default."
        )


def atari(frame_skip: int, max_episode_steps: int | None) -> list[Spec]:
    """Mnih et al. (2015), but for the stacking of frames, which is the agent's."""
    limit = [{"name": "TimeLimit", "max_episode_steps": max_episode_steps}] if max_episode_steps else []
    return [
        {"name": "AtariPreprocessing", "noop_max": 30, "frame_skip": frame_skip, "screen_size": 84},
        {"name": "ClipReward", "min_reward": -1, "max_reward": 1},
        *limit,
    ]


def parse_specs(given: Sequence[Any]) -> list[Spec]:
    specs = [{"name": spec} if isinstance(spec, str) else spec for spec in given]
    for spec in specs:
        if not (isinstance(spec, dict) and isinstance(spec.get("name"), str)):
            example = "[ClipAction,{name:FrameStackObservation,stack_size:4}]"
            raise InputError(f"env.wrappers must be a list like {example}, but holds {spec}.")
    return specs


def wrap(env: gymnasium.Env[Any, Any], specs: Sequence[Spec], counts_lives: bool) -> gymnasium.Env[Any, Any]:
    """The first of `specs` is innermost."""
    env = keeper = Scorekeeper(env, specs, counts_lives)
    for spec in specs:
        env = wrapped(env, spec)
    space = env.observation_space
    if isinstance(space, spaces.Dict) and type(space.spaces.get("mission")).__name__ == "MissionSpace":
        spec = {"name": "FilterObservation", "filter_keys": [key for key in space if key != "mission"]}
        env, keeper.above = wrapped(env, spec), (*keeper.above, json.dumps(spec))
    return env if keeper.above else keeper.env


def wrapped(env: gymnasium.Env[Any, Any], spec: Spec) -> gymnasium.Env[Any, Any]:
    wrapper = find_wrapper(name := spec["name"])
    # Gymnasium insists on tuples for shapes, and a config can only hold lists.
    arguments = {key: tuple(it) if isinstance(it, list) else it for key, it in spec.items() if key != "name"}
    try:
        return wrapper(env, **arguments)
    except Exception as error:
        if name == "AtariPreprocessing" and isinstance(error, gymnasium.error.DependencyNotInstalled):
            raise InputError(
                f'{name} needs a package that is missing: pip install "rlharness[atari]"'
            ) from error
        raise InputError(f"the wrapper {name} could not be applied. {describe(error)}") from error


def find_wrapper(name: str) -> Any:
    """`Name` in gymnasium.wrappers, or `module:Name`. A config can name no other kind of callable."""
    place, _, word = name.replace(":", ".").rpartition(".")
    try:
        module = importlib.import_module(place or "gymnasium.wrappers")
        found = getattr(module, word, None)
    except Exception as error:
        raise InputError(f"the wrapper {name} could not be loaded. {describe(error)}") from error
    if not is_wrapper(found):
        known = [key for key, value in vars(module).items() if is_wrapper(value)]
        raise InputError(f"{name} in env.wrappers is no Gymnasium wrapper. {suggest(word, known)}")
    expect_exportable(found)
    return found


def is_wrapper(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, gymnasium.Wrapper)
