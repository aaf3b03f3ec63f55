"""What can be told about a Gymnasium environment from its wrappers and its class."""

import json
import os
import sys
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rlharness.environments.gym_wrappers import Scorekeeper

Env: TypeAlias = gymnasium.Env[Any, Any]

BOOKKEEPING = (OrderEnforcing, PassiveEnvChecker, TimeLimit, Scorekeeper)


def layers(env: Env) -> list[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def own_layers(env: Env) -> list[Any]:
    return [layer for layer in layers(env) if type(layer) not in BOOKKEEPING]


def scorekeeper(env: Env) -> Scorekeeper | None:
    return next((layer for layer in layers(env) if isinstance(layer, Scorekeeper)), None)


def wrappers_of(env: Env) -> tuple[str, ...]:
    """As JSON, innermost first. Those that came with the environment have a name, but no arguments."""
    keeper = scorekeeper(env)
    own = [type(layer) for layer in own_layers(keeper or env) if isinstance(layer, gymnasium.Wrapper)]
    return *(json.dumps({"name": it.__name__}) for it in reversed(own)), *(keeper.above if keeper else ())


def time_limit(env: Env) -> int | None:
    limits = [vars(layer)["_max_episode_steps"] for layer in layers(env) if isinstance(layer, TimeLimit)]
    return min(limits, default=None)


def is_stock(env: Env) -> bool:
    """Whether only Gymnasium's own code runs in it. That never draws from the global generators."""
    return all(type(layer).__module__.startswith("gymnasium.envs.") for layer in own_layers(env))


def stateful_layers(env: Env) -> list[Any]:
    """Without Gymnasium's wrappers that only map a value, such as ClipReward and RescaleAction."""
    return [
        it for it in own_layers(env) if not type(it).__module__.startswith("gymnasium.wrappers.transform_")
    ]


def without_hooks(env: Env) -> list[str]:
    """The names of the layers that cannot save themselves."""
    return [
        type(layer).__name__
        for layer in stateful_layers(env)
        if not (hasattr(layer, "state_dict") and hasattr(layer, "load_state_dict"))
    ]


def snapshot(env: Env) -> dict[str, Any]:
    states = [layer.state_dict() for layer in stateful_layers(env)]
    return {"layers": states, "generator": env.np_random.bit_generator.state}


def load_snapshot(env: Env, saved: dict[str, Any], elapsed: int) -> None:
    """`env` must have been reset."""
    for layer, state in zip(stateful_layers(env), saved["layers"], strict=True):
        layer.load_state_dict(state)
    env.np_random.bit_generator.state = saved["generator"]
    for layer in layers(env):
        if type(layer) is TimeLimit:
            vars(layer)["_elapsed_steps"] = elapsed


def picture_of(env: Env) -> tuple[np.ndarray | None, float]:
    """What it renders, if it can, and how many of those make a second."""
    base = env.unwrapped
    fps = base.metadata.get("render_fps") or 30
    if "rgb_array" not in base.metadata.get("render_modes", ()):
        return None, fps
    for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER", "PYGAME_HIDE_SUPPORT_PROMPT"):
        os.environ.setdefault(name, "dummy")  # or pygame would look for a screen, and greet on stdout
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")  # its default needs a window
    # Only now, so that the episode is that of any other evaluation, and only one row pays for it.
    usual, base.render_mode = base.render_mode, "rgb_array"
    try:
        return np.asarray(base.render()), fps
    finally:
        base.render_mode = usual
