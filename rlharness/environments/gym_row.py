"""One Gymnasium environment. Unless it has state hooks, it is saved as the seeds and actions of its episodes.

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
from rlharness.core.streams import Streams, preserved_globals, seed_host_globals
from rlharness.environments.gym_layers import Env, is_stock, load_snapshot, snapshot, without_hooks

# Environments whose reset leaves traces of earlier episodes in the physics engine.
NEW_INSTANCE_PER_EPISODE = ("gymnasium.envs.box2d.bipedal_walker",)


class GymRow:
    def __init__(self, make: Callable[[], Env], streams: Streams) -> None:
        self.make, self.streams = make, streams
        self.env = self.new_instance()
        self.layout = Layout(self.env.observation_space)
        self.is_stock, self.has_hooks = is_stock(self.env), not without_hooks(self.env)
        self.episode = -1
        self.tapes: list[Tape] = []

    def new_instance(self) -> Env:
        with preserved_globals():
            seed_host_globals(self.streams.seed("make"))
            return self.make()

    def start(self) -> None:
        """Begin the next episode."""
        if type(self.env.unwrapped).__module__ in NEW_INSTANCE_PER_EPISODE:
            self.env.close()
            self.env = self.new_instance()
        self.episode, self.elapsed, self.running = self.episode + 1, 0, True
        # The episode before is kept too. Its replay exposes what a running one is still too short to show.
        self.tapes = [] if self.has_hooks else [*self.tapes[-1:], Tape()]
        self.globals_seed = self.streams.seed("globals", self.episode)
        self.seed_globals()
        if not self.is_stock:  # it may sample from its spaces
            for name in ("observation_space", "action_space"):
                if (space := getattr(self.env.unwrapped, name, None)) is not None:
                    space.seed(self.seed(name))
        self.see(self.env.reset(seed=self.seed("episode"))[0])

    def seed(self, purpose: str) -> int:
        """Small enough for `np.random.seed`, and for a simulator's signed integer."""
        return self.streams.seed(purpose, self.episode) % 2**31

    def step(self, action: Any) -> tuple[float, bool, bool]:
        """The reward, `terminated` and `truncated`. The new observation is in `obs`."""
        self.elapsed += 1
        self.seed_globals()
        # The environment gets a copy, which it is free to clip in place.
        answer = self.env.step(action.copy() if isinstance(action, np.ndarray) else action)
        if len(answer) != 5:
            raise RunError("step must return obs, reward, terminated, truncated and info, as in Gymnasium.")
        obs, reward, terminated, truncated, _ = answer
        if (number := np.asarray(reward)).size != 1:
            raise RunError(f"the reward must be one number, but has shape {number.shape}.")
        outcome = number.item(), bool(terminated), bool(truncated)
        self.running = not (terminated or truncated)
        if self.tapes:
            self.tapes[-1].actions.append(action)
            self.tapes[-1].digest.update(struct.pack("d??", *outcome))
        self.see(obs)
        return outcome

    def seed_globals(self) -> None:
        if not self.is_stock:  # reseeding costs as much as a step of CartPole
            seed_host_globals(self.globals_seed + self.elapsed)

    def see(self, obs: Any) -> None:
        self.obs = self.layout.arrays(obs)
        if self.tapes:
            for array in self.obs:
                self.tapes[-1].digest.update(array.tobytes())

    def save(self) -> dict[str, Any]:
        if self.has_hooks:
            position = {"elapsed": self.elapsed, "running": self.running, "obs": self.obs}
            return {"episode": self.episode, **position, "snapshot": snapshot(self.env)}
        tapes = [
            {"actions": np.array(tape.actions), "digest": tape.digest.hexdigest()} for tape in self.tapes
        ]
        return {"episode": self.episode, "tapes": tapes}

    def load(self, state: dict[str, Any]) -> None:
        """Even if it fails, the next `start` begins an episode that the run has not seen."""
        try:
            if "tapes" in state:
                self.episode, self.tapes = state["episode"] - len(state["tapes"]), []
                for tape in state["tapes"]:
                    self.replay(tape)
            else:
                self.episode = state["episode"] - 1
                self.start()
                load_snapshot(self.env, state["snapshot"], state["elapsed"])
                self.elapsed, self.running, self.obs = state["elapsed"], state["running"], state["obs"]
        except Exception:
            self.episode, self.tapes = state["episode"], []
            raise

    def replay(self, tape: dict[str, Any]) -> None:
        self.start()
        for action in split_actions(tape["actions"], self.env.action_space):
            if self.running:
                self.step(action)
        if not self.tapes:
            raise RunError("it has gained state hooks since it was saved.")
        if self.tapes[-1].digest.hexdigest() != tape["digest"]:
            raise RunError(
                "an episode gave other results when it was replayed from the same seed and actions. Does it "
                "read the clock, own an unseeded generator, or keep state across resets? To save such state, "
                f"{' and '.join(without_hooks(self.env))} would need state_dict and load_state_dict."
            )


class Tape:
    """An episode's actions, and a digest of every observation, reward and flag that they led to."""

    def __init__(self) -> None:
        self.actions: list[Any] = []
        self.digest = hashlib.sha256()


def split_actions(actions: np.ndarray, space: gymnasium.Space[Any]) -> list[Any]:
    """One action for each row: a Python int for Discrete, else an array of the space's dtype."""
    if isinstance(space, gymnasium.spaces.Discrete):
        return actions.tolist()
    return [np.array(action, space.dtype) for action in actions]
