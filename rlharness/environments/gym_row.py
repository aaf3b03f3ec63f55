"""One Gymnasium environment, saved as the seed and actions of its running episode.

Pickles and the simulators' own snapshots miss state in MuJoCo, Box2D and Atari. A replay does not.
"""

import hashlib
import struct
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rlharness.core.errors import RunError
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams, seed_host_globals

# Environments whose reset leaves traces of earlier episodes in the physics engine.
NEW_INSTANCE_PER_EPISODE = ("gymnasium.envs.box2d.bipedal_walker",)


class GymRow:
    def __init__(self, make: Callable[[], gymnasium.Env[Any, Any]], streams: Streams) -> None:
        self.make, self.streams = make, streams
        self.env = self.new_instance()
        self.layout = Layout(self.env.observation_space)
        self.episode = -1
        self.may_draw_globally = not is_stock(self.env)

    def new_instance(self) -> gymnasium.Env[Any, Any]:
        self.streams.seed_globals("make")
        return self.make()

    def start(self) -> None:
        """Begin the next episode."""
        if type(self.env.unwrapped).__module__ in NEW_INSTANCE_PER_EPISODE:
            self.env.close()
            self.env = self.new_instance()
        self.episode += 1
        self.running = True
        self.actions: list[Any] = []
        self.digest = hashlib.sha256()
        self.globals_seed = self.streams.seed("globals", self.episode)
        seed_host_globals(self.globals_seed)
        self.see(self.env.reset(seed=self.streams.seed("episode", self.episode))[0])

    def step(self, action: Any) -> tuple[float, bool, bool]:
        """The reward, `terminated` and `truncated`. The new observation is in `obs`."""
        self.actions.append(action)
        if self.may_draw_globally:  # reseeding costs as much as a step of CartPole
            seed_host_globals(self.globals_seed + len(self.actions))
        # The environment gets a copy, which it is free to clip in place.
        obs, reward, terminated, truncated, _ = self.env.step(
            action.copy() if isinstance(action, np.ndarray) else action
        )
        if (number := np.asarray(reward)).size != 1:
            raise RunError(f"the reward must be one number, but has shape {number.shape}.")
        outcome = number.item(), bool(terminated), bool(truncated)
        self.running = not (terminated or truncated)
        self.digest.update(struct.pack("d??", *outcome))
        self.see(obs)
        return outcome

    def see(self, obs: Any) -> None:
        self.obs = self.layout.arrays(obs)
        for array in self.obs:
            self.digest.update(array.tobytes())

    def state_dict(self) -> dict[str, Any]:
        return {"episode": self.episode, "actions": np.array(self.actions), "digest": self.digest.hexdigest()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episode = state["episode"] - 1
        self.start()
        for action in split_actions(state["actions"], self.env.action_space):
            if self.running:
                self.step(action)
        if self.digest.hexdigest() != state["digest"]:
            raise RunError(
                f"{type(self.env.unwrapped).__name__} gave other results when its episode was replayed from "
                "the same seed and actions. Does it read the clock, own an unseeded generator, or keep "
                "state across resets?"
            )


def is_stock(env: gymnasium.Env[Any, Any]) -> bool:
    """Whether only Gymnasium's own code runs in a step. That draws from the environment's own generator."""
    if isinstance(env, gymnasium.Wrapper):
        return type(env).__module__ == "gymnasium.wrappers.common" and is_stock(env.env)
    return type(env).__module__.startswith("gymnasium.envs.")


def split_actions(actions: np.ndarray, space: gymnasium.Space[Any]) -> list[Any]:
    """One action for each row: a Python int for Discrete, else an array of the space's dtype."""
    if isinstance(space, gymnasium.spaces.Discrete):
        return actions.tolist()
    return [np.array(action, space.dtype) for action in actions]
