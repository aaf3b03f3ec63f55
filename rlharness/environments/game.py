"""Games of several players, each of which is a row of its policy's batch."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from rlharness.core import masks, tree
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.options import changed, option
from rlharness.core.sources import source_digests
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree
from rlharness.environments.game_board import FLAGS, Board
from rlharness.environments.game_policies import policies_of
from rlharness.environments.gym import GymBatch, GymBatchConfig


@dataclass(frozen=True)
class GameConfig(EnvironmentConfig):
    kwargs: dict[str, Any] = option({}, help="Arguments for the game, as in env.kwargs.max_cycles=50.")
    policies: Literal["group", "player"] | dict[str, Any] = option(
        "group", help="One for each group with equal spaces, one for each player, or {red:'red_*',...}."
    )
    global_state: bool = option(False, help="Give the critics the game's state(). With ppo, that is MAPPO.")
    workers: int = changed(GymBatchConfig, "workers", 0)


class Boards(GymBatch):
    def __init__(self, config: GameConfig, streams: Streams, name: str, make: Callable[[], Any]) -> None:
        self.new_board = partial(new_board, make, config)
        own = GymBatchConfig(config.num_envs, mask_actions=False, workers=config.workers)
        super().__init__(own, streams, name, [])

    def make(self) -> Board:
        return self.new_board()

    def examine(self, board: Board) -> tuple[list[str], int | None, dict[str, str]]:
        """The players, the time limit, and digests of the game's code."""
        inner = getattr(board.game, "unwrapped", board.game)
        limits = [
            it for it in (board.limit, getattr(inner, "max_cycles", None)) if isinstance(it, int) and it > 0
        ]
        return list(map(str, board.players)), min(limits, default=None), source_digests([type(inner)])


def new_board(make: Callable[[], Any], config: GameConfig) -> Board:
    return Board(make(), config.max_episode_steps, config.mask_actions, config.global_state)


class Game(Environment):
    """A subclass says how one PettingZoo parallel environment is made. `env.num_envs` counts games.

    A policy's rows are its players in the first game, then those in the second, and so on.
    """

    def __init__(self, config: GameConfig, streams: Streams, name: str = "") -> None:
        super().__init__(config, streams)
        name = name or type(self).__name__
        self.boards = Boards(config, streams, name, self.make)
        try:
            players, limit, self.digests = self.boards.facts.details
            whole: Any = self.boards.task.observation_space
            forms = list(zip(whole["seats"], self.boards.task.action_space, strict=True))  # type: ignore[call-overload]
            groups = policies_of(config.policies, players, forms)
        except BaseException:
            self.close()
            raise
        self.places = groups if len(groups) > 1 else {"": next(iter(groups.values()))}
        self.each = []
        for policy, places in self.places.items():
            seat, action_space = forms[places[0]]
            task = Task(
                name,
                seat["obs"],
                action_space,
                config.num_envs * len(places),
                limit,
                has_action_mask=masks.KEY in seat.spaces,
                mask_actions=config.mask_actions,
                players=tuple(players[place] for place in places),
                policy=policy,
                global_size=whole["global_state"].shape[0] if config.global_state else 0,
            )
            self.each.append(task)
        self.task = self.each[0]

    @abstractmethod
    def make(self) -> Any: ...

    @property
    def tasks(self) -> list[Task]:
        return self.each

    def reset(self, noise: Tensor, restart: bool) -> None:
        self.boards.reset(noise, restart)

    def observe(self) -> Batch:
        board = self.boards.observe()["obs"]
        return self.by_key(
            {
                name: inputs(board, places) | {"is_first": flag(board, "is_first", places)}
                for name, places in self.places.items()
            }
        )

    def step(self, action: Tree, noise: Tensor) -> Batch:
        chosen, games = dict[str, Tree](), self.config.num_envs
        for name, places in self.places.items():
            rows = tree.unflatten(action[name] if name else action, (games, len(places)))
            chosen |= dict(zip(map(str, places), tree.cut(rows, partial(Tensor.unbind, dim=1)), strict=True))
        before = self.boards.observe()["obs"]
        stepped = self.boards.step(chosen, noise)
        board, each = stepped["next_obs"], {}
        goes_on = flag(board, "is_present", slice(None)).view(games, -1).any(1)
        for name, places in self.places.items():
            valid = flag(before, "is_present", places)
            each[name] = {f"next_{key}": it for key, it in inputs(board, places).items()} | {
                "reward": board["rewards"][:, places].flatten().where(valid, 0.0),
                "terminated": flag(board, "terminated", places) & valid,
                "truncated": flag(board, "truncated", places) & valid,
                "valid": valid,
                "game_goes_on": goes_on.repeat_interleave(len(places)),
            }
        return self.by_key(each)

    def by_key(self, each: dict[str, Batch]) -> Batch:
        """From a batch for each policy, to the form that `tasks` promises."""
        keys = dict.fromkeys(key for batch in each.values() for key in batch)
        return each.get("") or {
            key: {name: it[key] for name, it in each.items() if key in it} for key in keys
        }

    def render(self) -> np.ndarray | None:
        picture, self.render_fps = self.boards.render(), self.boards.render_fps
        return picture

    def sources(self) -> dict[str, str]:
        return self.digests

    def close(self) -> None:
        self.boards.close()


def inputs(board: Batch, places: Sequence[int]) -> Batch:
    """`obs`, and any `action_mask` and `global_state`, as rows."""
    seats = [board["seats"][str(place)] for place in places]
    rows = tree.join(seats, lambda leaves: torch.stack(leaves, 1).flatten(0, 1))
    if "global_state" in board:
        rows["global_state"] = board["global_state"].repeat_interleave(len(places), 0)
    return rows


def flag(board: Batch, name: str, places: Sequence[int] | slice) -> Tensor:
    return board["flags"][:, FLAGS.index(name), places].flatten()
