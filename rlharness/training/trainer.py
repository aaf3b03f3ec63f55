"""One iteration: collect, learn, record."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from rlharness.core.algorithm import Episodes, Replay, Rollouts
from rlharness.core.backend import Backend
from rlharness.core.tree import Batch
from rlharness.runs.fingerprints import Fingerprinter
from rlharness.training.actors.crew import Order
from rlharness.training.actors.player import Habits
from rlharness.training.actors.pool import Actors
from rlharness.training.learner import Learner


class Trainer(nn.Module):
    """Holds the whole state of a run, so that a checkpoint is a capture of this module.

    Each list has an item for each policy. Between two iterations, no actor is at work.
    """

    def __init__(
        self, learners: Sequence[Learner], actors: Actors, backend: Backend, schedule_steps: int
    ) -> None:
        super().__init__()
        self.algorithms = nn.ModuleList(learner.algorithm for learner in learners)
        self.learners = list(learners)
        self.kept = nn.ModuleList(learners)  # which registers them, but loses their type
        self.actors, self.fingerprinter = actors, Fingerprinter()
        self.iteration = self.steps = 0
        self.waiting: list[list[Batch]] = []  # with a lag: rollouts that later iterations learn from

        self.backend, self.schedule_steps = backend, schedule_steps
        self.plan = learners[0].plan
        self.lag = self.plan.lag if isinstance(self.plan, Rollouts) else 0
        actors.hire([learner.algorithm for learner in learners])
        self.begin_episodes({})

    @property
    def has_learned(self) -> bool:
        return all(learner.has_learned for learner in self.learners)

    def begin_episodes(self, info: Batch | None = None) -> None:
        """Drop the episodes that are under way, if any, and start new ones. `info` is for all from now on."""
        self.actors.begin(self.iteration, not isinstance(self.plan, Episodes), info)
        self.waiting = []
        for learner in self.learners:
            learner.scoreboard.running[:] = 0

    def iterate(self) -> dict[str, Any]:
        """Returns the iteration's metrics."""
        self.schedule()
        while len(self.waiting) < max(1, self.lag):
            self.waiting.append(self.actors.collect(self.order(len(self.waiting))))
        if self.lag:
            self.actors.set_off(self.order(self.lag))
        metrics = self.learn_from(self.waiting.pop(0))
        if self.lag:
            self.waiting.append(self.actors.gather())
        return metrics

    def collect(self) -> list[Batch]:
        """Rollouts of the present weights, for a caller that does the rest of an iteration itself."""
        self.schedule()
        return self.actors.collect(self.order())

    def schedule(self) -> None:
        for learner in self.learners:
            learner.streams.seed_globals("schedule", self.iteration)
            learner.schedule(min(1.0, self.steps / self.schedule_steps))

    def order(self, ahead: int = 0) -> Order:
        """For the rollouts of an iteration that is so far ahead."""
        habits, steps = Habits(), min(learner.max_steps for learner in self.learners)
        if isinstance(plan := self.plan, Replay):
            taken = {it.task.policy: it.steps for it in self.learners} | {"": self.steps}
            early = [policy for policy, count in taken.items() if count < plan.learning_starts]
            habits = Habits(plan.hold_noise, early if plan.random_start else None)
        return Order(self.iteration + ahead, steps, isinstance(plan, Episodes), habits)

    def learn_from(self, rollouts: Sequence[Batch]) -> dict[str, Any]:
        each, episodes = dict[str, float](), []
        for learner, rollout in zip(self.learners, rollouts, strict=True):
            seen = learner.checked(rollout)
            learned = learner.update(rollout, self.iteration)
            self.fingerprinter.add(seen)
            episodes.append(learner.scoreboard.add(seen))
            if name := learner.task.policy:
                learned = {f"{name}/{key}": it for key, it in (summary(episodes[-1]) | learned).items()}
            each |= learned
        self.iteration += 1
        self.steps = sum(learner.steps for learner in self.learners)
        return {"step": self.steps, "iteration": self.iteration} | summary(np.concatenate(episodes)) | each

    def fingerprints(self) -> dict[str, Any]:
        return {"step": self.steps, "iteration": self.iteration} | self.fingerprinter.parts(self.algorithms)

    def close(self) -> None:
        self.actors.close()


def summary(episodes: np.ndarray) -> dict[str, float]:
    means = episodes.mean(0).tolist() if len(episodes) else ()
    return {"episodes": len(episodes)} | dict(zip(("episode_return", "episode_length"), means, strict=False))
