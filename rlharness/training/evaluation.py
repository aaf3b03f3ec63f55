"""Scores a policy, acting greedily, on environments and a copy of the weights that training never sees."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rlharness.config.schema import EvalConfig
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import RunError
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.runs import state
from rlharness.training.actor import Actor, Plays
from rlharness.training.inspector import Inspector
from rlharness.training.player import GreedyPlayer
from rlharness.training.scoreboard import Scoreboard

MAX_ROWS = 50
SAMPLE_ROWS = 501


def rows_for(episodes: int) -> int:
    """Each row plays one episode a round, so that short episodes cannot crowd out long ones."""
    return math.ceil(episodes / math.ceil(episodes / MAX_ROWS))


@dataclass(frozen=True)
class Evaluation:
    score: dict[str, Any]
    sample: Batch  # transitions as they were played, drawn evenly from all episodes


@dataclass(frozen=True)
class Arena:
    """The episodes of an evaluation. They never change, so that scores differ only by the policy."""

    new_environment: Callable[[], Environment]
    backend: Backend
    streams: Streams
    config: EvalConfig
    new_actor: Callable[[Environment, Plays, Backend], Actor[Any]] = Actor

    def play(self, new_player: Callable[[Task], Plays]) -> Evaluation:
        episodes: list[np.ndarray] = []
        cut, reservoir = 0, Reservoir(self.streams.generator("sample"))
        with self.backend.activated(), closing(self.new_environment()) as env:
            rows = env.task.num_envs
            self.streams.seed_globals("play")
            actor = self.new_actor(env, new_player(env.task), self.backend)
            for played in range(0, self.config.episodes, rows):
                generator = self.streams.generator("play", played)
                actor.reset(generator, restart=False)
                scoreboard, wanted = Scoreboard(rows), min(rows, self.config.episodes - played)
                for rollout in actor.finish_episodes(env.task.time_limit or self.config.max_steps, generator):
                    for flag in ("valid", "terminated", "truncated"):
                        rollout[flag][:, wanted:] = False
                    episodes.append(scoreboard.add(rollout))
                    reservoir.add(rollout)
                episodes.append(scoreboard.running[scoreboard.running[:, 1] > 0])
                cut += len(episodes[-1])
        returns, lengths = np.concatenate(episodes).T
        if not np.isfinite(returns).all():
            raise RunError("a reward during evaluation is NaN or infinite.")
        score = {"mean": returns.mean(), "std": returns.std(), "min": returns.min(), "max": returns.max()}
        counts = {"episodes": len(returns), "length": float(lengths.mean()), "cut_short": cut}
        return Evaluation({name: float(value) for name, value in score.items()} | counts, reservoir.rows)


@dataclass(frozen=True)
class Evaluator:
    algorithm: Algorithm
    arena: Arena
    inspector: Inspector

    def evaluate(self, algorithm_state: state.State, info: Batch | None = None) -> Evaluation:
        """The values of `info` are dealt out to the rows in turn."""
        state.restore(self.algorithm, state.buildable(self.algorithm, algorithm_state))

        def new_player(task: Task) -> GreedyPlayer:
            given = tree.apply(lambda leaf: leaf[torch.arange(task.num_envs) % len(leaf)], info or {})
            return GreedyPlayer(
                self.algorithm.eval(), task.num_envs, self.arena.backend.device, self.inspector, given
            )

        return self.arena.play(new_player)


class Reservoir:
    """A uniform sample of bounded size: each transition draws a lot, and the lowest lots stay."""

    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        self.rows: Batch = {}

    def add(self, rollout: Batch) -> None:
        rows = tree.apply(lambda leaf: leaf[rollout["valid"]], rollout | {"next_obs": {}})
        rows["lot"] = torch.rand(len(rows["valid"]), generator=self.generator)
        rows = tree.join([self.rows, rows], torch.cat) if self.rows else rows
        kept = rows["lot"].argsort()[:SAMPLE_ROWS]
        self.rows = tree.apply(lambda leaf: leaf[kept], rows)
