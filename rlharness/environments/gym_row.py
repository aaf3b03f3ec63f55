"""One Gymnasium environment. Unless it has state hooks, it is saved as the seeds and actions of its episodes.

Pickles and the simulators' own snapshots miss state in MuJoCo, Box2D and Atari. A replay does not.
"""

import hashlib
import reprlib
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from rlharness.core import masks
from rlharness.core.errors import RunError
from rlharness.core.spaces import Layout, in_dtype
from rlharness.core.streams import Streams, preserved_globals, seed_host_globals
from rlharness.environments.gym_extras import Extras
from rlharness.environments.gym_layers import (
    Env,
    is_stock,
    load_snapshot,
    scorekeeper,
    snapshot,
    without_hooks,
)

# Environments whose reset leaves traces of earlier episodes in the physics engine.
NEW_INSTANCE_PER_EPISODE = ("gymnasium.envs.box2d.bipedal_walker",)
POSITION = ("elapsed", "running", "obs", "extra")


class Outcome(NamedTuple):
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    score: float = 0.0
    life_lost: bool = False


class GymRow:
    """`obs` holds the arrays of the newest observation, and `extra` those of `extras`."""

    layout: Layout  # the block sets these three, once its first row has shown them
    actions: Layout
    extras: Extras

    def __init__(self, make: Callable[[], Env], streams: Streams) -> None:
        self.make, self.streams = make, streams
        self.new_instance()
        self.is_stock, self.has_hooks = is_stock(self.env), not without_hooks(self.env)
        self.episode = -1
        self.tapes: list[Tape] = []
        self.opening: tuple[Any, Any] | None = None

    def new_instance(self) -> None:
        with preserved_globals():
            seed_host_globals(self.streams.seed("make"))
            self.env = self.make()
        self.keeper = scorekeeper(self.env)
        # The method by which sb3-contrib asks for a mask.
        has_method = self.env.has_wrapper_attr("action_masks")
        self.action_masks = self.env.get_wrapper_attr("action_masks") if has_method else None

    def with_mask(self, info: Any) -> Any:
        return {masks.KEY: self.action_masks()} | info if callable(self.action_masks) else info

    def peek(self) -> dict[str, Any]:
        """The info of the first episode's reset. `start` then takes that reset over."""
        with preserved_globals():
            self.opening = self.reset()
        return self.opening[1]

    def start(self) -> None:
        """Begin the next episode."""
        (obs, info), self.opening = self.opening or self.reset(), None
        # The episode before is kept too. Its replay exposes what a running one is still too short to show.
        self.tapes = [] if self.has_hooks else [*self.tapes[-1:], Tape()]
        self.extra = self.extras.at_reset(info)
        self.see(obs)

    def reset(self) -> tuple[Any, Any]:
        if type(self.env.unwrapped).__module__ in NEW_INSTANCE_PER_EPISODE:
            self.env.close()
            self.new_instance()
        self.episode, self.elapsed, self.running = self.episode + 1, 0, True
        self.globals_seed = self.streams.seed("globals", self.episode)
        self.seed_globals()
        if not self.is_stock:  # it may sample from its spaces
            for name in ("observation_space", "action_space"):
                if (space := getattr(self.env.unwrapped, name, None)) is not None:
                    space.seed(self.seed(name))
        answer = self.env.reset(seed=self.seed("episode"))
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], dict)):
            raise RunError("reset must return obs and an info dict, as in Gymnasium.")
        if self.keeper:
            self.keeper.report()
        return answer[0], self.with_mask(answer[1])

    def seed(self, purpose: str) -> int:
        """Small enough for `np.random.seed`, and for a simulator's signed integer."""
        return self.streams.seed(purpose, self.episode) % 2**31

    def step(self, action: Sequence[Any]) -> Outcome:
        """Takes the leaves of an action."""
        self.elapsed += 1
        self.seed_globals()
        # The environment gets copies, which it is free to clip in place.
        answer = self.env.step(self.actions.nest([it if type(it) is int else it.copy() for it in action]))
        if len(answer) != 5:
            raise RunError("step must return obs, reward, terminated, truncated and info, as in Gymnasium.")
        obs, reward, terminated, truncated, info = answer
        if (number := np.asarray(reward)).size != 1 or number.dtype.kind not in "biuf":
            raise RunError(f"the reward must be one number, not {reprlib.repr(reward)}.")
        reward = number.item()
        score, life_lost = self.keeper.report() if self.keeper else (reward, False)
        outcome = Outcome(reward, bool(terminated), bool(truncated), score, life_lost)
        self.running = not (terminated or truncated)
        if not terminated:
            self.extra = self.extras.at_step(self.with_mask(info), self.extra, is_last=bool(truncated))
        if self.tapes:
            self.tapes[-1].actions.append(action)
            self.tapes[-1].digest.update(struct.pack("d??d?", *outcome))
        self.see(obs)
        return outcome

    def seed_globals(self) -> None:
        if not self.is_stock:  # reseeding costs as much as a step of CartPole
            seed_host_globals(self.globals_seed + self.elapsed)

    def see(self, obs: Any) -> None:
        self.obs = self.layout.arrays(obs)
        if self.tapes:
            for array in self.obs + self.extra:
                self.tapes[-1].digest.update(array.tobytes())

    def save(self) -> dict[str, Any]:
        if self.has_hooks:
            position = {name: getattr(self, name) for name in POSITION}
            return {"episode": self.episode, **position, "snapshot": snapshot(self.env)}
        tapes = [
            {
                "actions": list(map(np.array, zip(*tape.actions, strict=True))),
                "digest": tape.digest.hexdigest(),
            }
            for tape in self.tapes
        ]
        return {"episode": self.episode, "tapes": tapes}

    def load(self, state: dict[str, Any]) -> None:
        """Even if it fails, the next `start` begins an episode that the run has not seen."""
        self.opening = None
        try:
            if "tapes" in state:
                self.episode, self.tapes = state["episode"] - len(state["tapes"]), []
                for tape in state["tapes"]:
                    self.replay(tape)
            else:
                self.episode = state["episode"] - 1
                self.start()
                load_snapshot(self.env, state["snapshot"], state["elapsed"])
                vars(self).update({name: state[name] for name in POSITION})
        except Exception:
            self.episode, self.tapes = state["episode"], []
            raise

    def replay(self, tape: dict[str, Any]) -> None:
        self.start()
        for action in split_actions(tape["actions"], self.actions) if tape["actions"] else ():
            if self.running:
                self.step(action)
        if not self.tapes:
            raise RunError("it has gained state hooks since it was saved.")
        if self.tapes[-1].digest.hexdigest() != tape["digest"]:
            raise RunError(
                "an episode gave other results when it was replayed from the same seed and actions. Does it "
                "lack super().reset(seed=seed), read the clock, own an unseeded generator, or keep state "
                "across resets? To save such state, "
                f"{' and '.join(without_hooks(self.env))} would need state_dict and load_state_dict."
            )


class Tape:
    """An episode's actions, and a digest of every observation, reward and flag that they led to."""

    def __init__(self) -> None:
        self.actions: list[Sequence[Any]] = []
        self.digest = hashlib.sha256()


def split_actions(columns: Sequence[np.ndarray], actions: Layout) -> list[tuple[Any, ...]]:
    """The leaves of each row's action: a Python int for Discrete, else an array of the space's dtype."""
    leaves = [
        column.tolist()
        if isinstance(leaf.space, gymnasium.spaces.Discrete)
        else list(map(np.asarray, in_dtype(column, leaf.space)))
        for column, leaf in zip(columns, actions.leaves, strict=True)
    ]
    return list(zip(*leaves, strict=True))
