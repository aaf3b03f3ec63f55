"""Scores a policy, acting greedily, on environments and a copy of the weights that training never sees."""

import math
from collections.abc import Callable, Sequence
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
from rlharness.training.actors.actor import Actor, Plays
from rlharness.training.actors.player import GreedyPlayer
from rlharness.training.actors.team import team_of
from rlharness.training.inspector import Inspector
from rlharness.training.scoreboard import Scoreboard

MAX_ROWS = 50
SAMPLE_ROWS = 501


def rows_for(episodes: int) -> int:
    """Each row plays one episode a round, so that short episodes cannot crowd out long ones."""
    return math.ceil(episodes / math.ceil(episodes / MAX_ROWS))


@dataclass(frozen=True)
class Evaluation:
    score: dict[str, Any]
    samples: list[Batch]  # for each policy: transitions as they were played, drawn evenly from all episodes


@dataclass(frozen=True)
class Arena:
    """The episodes of an evaluation. They never change, so that scores differ only by the policy."""

    new_environment: Callable[[], Environment]
    backend: Backend
    streams: Streams
    config: EvalConfig
    new_actor: Callable[[Environment, Plays, Backend], Actor[Any]] = Actor

    def play(self, new_player: Callable[[Task], Plays]) -> Evaluation:
        with self.backend.activated(), closing(self.new_environment()) as env:
            tasks, rows = env.tasks, env.task.num_envs // env.task.seats
            tallies = [Tally(task, self.streams.generator("sample")) for task in tasks]
            self.streams.seed_globals("play")
            actor = self.new_actor(env, team_of(tasks, list(map(new_player, tasks))), self.backend)
            for played in range(0, self.config.episodes, rows):
                generator = self.streams.generator("play", played)
                actor.reset(generator, restart=False)
                for rollouts in actor.finish_episodes(
                    env.task.time_limit or self.config.max_steps, generator
                ):
                    for tally, rollout in zip(tallies, rollouts, strict=True):
                        tally.add(rollout, wanted=self.config.episodes - played)
                for tally in tallies:
                    tally.end_round()
        score = self.score(tallies)
        if len(tasks) > 1:
            score["policies"] = {
                it.task.policy: self.score([it]) for it in tallies if it.reservoir.rows["lot"].numel()
            }
        return Evaluation(score, [tally.reservoir.rows for tally in tallies])

    def score(self, tallies: Sequence["Tally"]) -> dict[str, Any]:
        """In a game, over the episodes of all the players."""
        returns, lengths = np.concatenate([it for tally in tallies for it in tally.episodes]).T
        if not np.isfinite(returns).all():
            raise RunError("a reward during evaluation is NaN or infinite.")
        score = {"mean": returns.mean(), "std": returns.std(), "min": returns.min(), "max": returns.max()}
        counts = {"episodes": self.config.episodes, "length": float(lengths.mean())}
        cut = {"cut_short": sum(tally.cut for tally in tallies)}
        return {name: float(value) for name, value in score.items()} | counts | cut


@dataclass(frozen=True)
class Evaluator:
    """Each list has an item for each policy."""

    algorithms: Sequence[Algorithm]
    arena: Arena
    inspectors: Sequence[Inspector]

    def evaluate(self, states: Sequence[state.State], info: Batch | None = None) -> Evaluation:
        """The values of `info` are dealt out to the rows in turn."""
        if len(states) != len(self.algorithms):
            raise RunError(
                f"the checkpoint has {len(states)} policies, but the run has {len(self.algorithms)}."
            )
        for algorithm, saved in zip(self.algorithms, states, strict=True):
            state.restore(algorithm.eval(), state.buildable(algorithm, saved))
        each = zip(self.algorithms, self.inspectors, strict=True)

        def new_player(task: Task) -> GreedyPlayer:
            algorithm, inspector = next(each)
            given = tree.apply(lambda leaf: leaf[torch.arange(task.num_envs) % len(leaf)], info or {})
            return GreedyPlayer(algorithm, task.num_envs, self.arena.backend.device, inspector, given)

        return self.arena.play(new_player)


class Tally:
    """One policy's episodes, and a sample of their steps."""

    def __init__(self, task: Task, generator: torch.Generator) -> None:
        self.task, self.scoreboard, self.reservoir = task, Scoreboard(task.num_envs), Reservoir(generator)
        self.episodes: list[np.ndarray] = []
        self.cut = 0

    def add(self, rollout: Batch, wanted: int) -> None:
        """Only the first `wanted` environments count."""
        for flag in ("valid", "terminated", "truncated"):
            rollout[flag][:, wanted * self.task.seats :] = False
        self.episodes.append(self.scoreboard.add(rollout))
        self.reservoir.add(rollout)

    def end_round(self) -> None:
        running, self.scoreboard = self.scoreboard.running, Scoreboard(self.task.num_envs)
        self.episodes.append(running[running[:, 1] > 0])
        self.cut += len(self.episodes[-1])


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
