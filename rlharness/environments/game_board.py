"""A PettingZoo parallel environment as one Gymnasium environment, which can then be stepped and replayed."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlharness.core import masks
from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.spaces import Layout, bounds
from rlharness.environments.gym_extras import Extras, InfoKeys

FLAGS = ("is_present", "is_first", "terminated", "truncated")
ANSWER = ("observations", "rewards", "terminations", "truncations", "infos")
LARGEST_STATE = 2**16  # numbers, which each player's row of a rollout holds twice


class Board(gymnasium.Env[Any, Any]):
    """An episode is a game. An observation holds each player's own, its reward and its flags.

    A player is present if it is to act next. One that is away keeps its last observation.
    """

    def __init__(self, game: Any, limit: int | None, mask_actions: bool, global_state: bool) -> None:
        expect_parallel(game)
        self.game, self.limit, self.players = game, limit, list(game.possible_agents)
        self.metadata = getattr(game, "metadata", {})
        # Gymnasium's conventions declare no space for a mask in the info, so a first reset must show it.
        infos = dict(self.opening(0)[1]).values()
        shown = {masks.KEY: None} if any(isinstance(it, Mapping) and masks.KEY in it for it in infos) else {}
        keys = InfoKeys((), mask_actions)
        self.extras = [Extras.find(shown, keys, game.action_space(player)) for player in self.players]
        self.layouts = [Layout(game.observation_space(it), f"the obs of {it}") for it in self.players]
        parts: dict[str, spaces.Space[Any]] = {
            "seats": spaces.Tuple(map(seat_space, self.layouts, self.extras)),
            "flags": flags_space(len(FLAGS), len(self.players)),
            "rewards": spaces.Box(-np.inf, np.inf, (len(self.players),)),
        }
        self.gives_state = global_state
        if global_state:
            parts["global_state"] = spaces.Box(-np.inf, np.inf, self.first_state().shape)
        self.observation_space = spaces.Dict(parts)
        self.action_space = spaces.Tuple(map(game.action_space, self.players))
        if hasattr(game, "state_dict") and hasattr(game, "load_state_dict"):
            self.state_dict, self.load_state_dict = self.snapshot, self.load_snapshot

    def first_state(self) -> np.ndarray:
        try:
            state = np.asarray(self.game.state(), np.float32).ravel()
        except (NotImplementedError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"env.global_state needs a state() that gives an array. {describe(error)}"
            ) from error
        if not 0 < state.size <= LARGEST_STATE:
            raise InputError(
                f"env.global_state takes 1 to {LARGEST_STATE:,} numbers, but state() gives {state.size:,}."
            )
        return state

    def opening(self, seed: int | None) -> tuple[Any, Any]:
        answer = self.game.reset(seed=seed)
        if not (isinstance(answer, tuple | list) and len(answer) == 2):
            raise RunError("reset must return observations and infos, as in PettingZoo.")
        if not self.game.agents:
            raise RunError("no player is in `agents` after a reset.")
        return answer[0], answer[1]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.elapsed, self.present = 0, np.zeros(len(self.players), bool)
        self.seats = list(map(blank_seat, self.layouts, self.extras))
        obs, infos = self.opening(seed)
        return self.see(obs, {}, {}, {}, infos), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.elapsed += 1
        chosen = dict(zip(self.players, action, strict=True))
        answer = self.game.step({player: chosen[player] for player in self.game.agents})
        if len(answer) != 5:
            raise RunError("step must return observations, rewards, terminations, truncations and infos.")
        return self.see(*answer), 0.0, not self.present.any(), False, {}

    def see(self, obs: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any) -> dict[str, Any]:
        acted, listed = self.present, set(self.game.agents)
        for name, values in zip(ANSWER, (obs, rewards, terminations, truncations, infos), strict=True):
            if not isinstance(values, Mapping):
                raise RunError(f"the {name} must be a dict by player.")
        for name, keys in (("`agents`", listed), ("the rewards", rewards)):
            if strangers := set(keys).difference(self.players):
                raise RunError(f"{min(map(repr, strangers))} is in {name}, but not in `possible_agents`.")
        is_listed = np.array([player in listed for player in self.players])
        terminated, truncated = (
            np.array([bool(it.get(player)) for player in self.players]) for it in (terminations, truncations)
        )
        terminated |= ~is_listed & ~truncated  # it has left without a word
        truncated |= self.elapsed == self.limit
        self.present = is_listed & ~terminated & ~truncated
        for index in np.flatnonzero(acted | self.present).tolist():
            player = self.players[index]
            if player in obs:
                self.seats[index] = self.seat(index, obs[player], infos.get(player) or {})
            elif self.present[index]:
                raise RunError(f"{player} is in `agents`, but has no observation.")
        paid = [
            rewards.get(player, 0.0) if did else 0.0 for player, did in zip(self.players, acted, strict=True)
        ]
        seen = {
            "seats": tuple(self.seats),
            "flags": np.stack([self.present, self.present & ~acted, terminated & acted, truncated & acted]),
            "rewards": [np.asarray(reward).item() for reward in paid],
        }
        return seen | ({"global_state": np.ravel(self.game.state())} if self.gives_state else {})

    def seat(self, index: int, obs: Any, info: Mapping[str, Any]) -> dict[str, Any]:
        layout, extras = self.layouts[index], self.extras[index]
        seat = {"obs": layout.nest(layout.arrays(obs))}
        if extras.mask:  # not every player need have one
            return seat | {masks.KEY: extras.mask.array(info.get(masks.KEY, np.ones(extras.mask.size)))}
        if extras.obeys and masks.KEY in info:
            raise RunError(
                f"the info of {self.players[index]} has an {masks.KEY}, but none had at the first reset. "
                "Put it in the observation instead, or ignore it with env.mask_actions=false."
            )
        return seat

    def snapshot(self) -> dict[str, Any]:
        return {
            "game": self.game.state_dict(),
            "own": (self.elapsed, self.present, copy.deepcopy(self.seats)),
        }

    def load_snapshot(self, saved: dict[str, Any]) -> None:
        self.game.load_state_dict(saved["game"])
        self.elapsed, self.present, self.seats = saved["own"]

    def render(self) -> Any:
        inner = getattr(self.game, "unwrapped", self.game)
        usual, inner.render_mode = getattr(inner, "render_mode", None), self.render_mode
        try:
            return inner.render()
        finally:
            inner.render_mode = usual

    def close(self) -> None:
        self.game.close()


def expect_parallel(game: Any) -> None:
    if hasattr(game, "agent_iter"):
        raise InputError(
            "the players of this environment take turns (AEC). Only parallel ones are supported."
        )
    needs = ("possible_agents", "observation_space", "action_space", "reset", "step")
    if missing := [name for name in needs if not getattr(game, name, None)]:
        raise InputError(f"{type(game).__name__} must define {' and '.join(missing)}, as a ParallelEnv does.")
    if not (callable(game.observation_space) and callable(game.action_space)):
        raise InputError("observation_space and action_space must be methods that take a player.")


def flags_space(*shape: int) -> spaces.Space[Any]:
    return spaces.Box(0, 1, shape, np.bool_)


def seat_space(layout: Layout, extras: Extras) -> spaces.Dict:
    mask = {masks.KEY: flags_space(extras.mask.size)} if extras.mask else {}
    return spaces.Dict({"obs": layout.space, **mask})


def blank_seat(layout: Layout, extras: Extras) -> dict[str, Any]:
    """For a player that has not come yet: the member of its space that is nearest to zero."""
    leaves = [np.clip(0, *bounds(leaf.space)).reshape(leaf.shape) for leaf in layout.leaves]
    mask = {masks.KEY: np.ones(extras.mask.size, bool)} if extras.mask else {}
    return {"obs": layout.nest(leaves), **mask}
