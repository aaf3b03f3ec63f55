"""The components of a config, for a loop that its user writes."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from types import MethodType
from typing import Any, Self

import numpy as np
import torch
from torch.utils.weak import WeakTensorKeyDictionary

from rlharness.config.schema import Config
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError
from rlharness.core.info import spaces_of
from rlharness.core.streams import Streams, preserved_globals
from rlharness.core.tree import Batch
from rlharness.interactive.agent import LiveAgent
from rlharness.interactive.staff import LiveActors, LiveLearner
from rlharness.interactive.vector import Vector
from rlharness.replay.memory import ReplayMemory
from rlharness.runs import state
from rlharness.training.assembly import build_evaluator, build_trainer
from rlharness.training.components import build_backend, build_deployment, build_environment
from rlharness.training.experiment import initial_weights
from rlharness.training.learner import Learner


class Parts:
    """Close it, or use it in a `with`. `env` and `eval_env` have episodes apart from those of `collect`."""

    def __init__(self, config: Config, info: Mapping[str, Any]) -> None:
        if config.backend.options.compile is True:
            raise InputError("a loop of your own runs eagerly. Leave out backend.compile=true.")
        self._config = config = config.with_options("backend", compile=False)
        self._backend, seed = build_backend(config), config.run.seed
        # To tell a key's shape from the number of rows, a new key has one entry for each.
        declared = spaces_of({key: value[0] if np.ndim(value) else value for key, value in info.items()})
        with ExitStack() as stack, preserved_globals(), self._backend.activated():
            deployment = stack.enter_context(closing(build_deployment(config)))
            trainer = build_trainer(config, self._backend, deployment, initial_weights(config), declared)
            self._trainer = stack.enter_context(closing(trainer))
            if len(trainer.learners) > 1:
                names = ", ".join(task.policy for task in trainer.actors.tasks)
                raise InputError(f"a loop of your own has one policy, but this game has {names}. Use train.")
            self._open = stack.pop_all()
        self._learner, task = trainer.learners[0], trainer.actors.tasks[0]
        self.algorithm = self._learner.algorithm.train()
        self.actors = LiveActors(trainer, config, deployment, self._working)
        self.learner = LiveLearner(trainer, self._working)
        self.replay = self._learner.replay
        self._generator = Streams(seed).generator("own loop", device=self._backend.device)
        self._iterations = WeakTensorKeyDictionary()  # of the rollouts, by their is_first
        self._last_stored = -1
        self.agent = LiveAgent(self.algorithm, config.to_plain())
        self.env = Vector(
            partial(build_environment, config.with_options("env", num_envs=config.pool_size).env),
            Streams(seed, "env"),
            task,
        )
        eval_task = dataclasses.replace(task, num_envs=task.seats * config.eval_env.options.num_envs)
        self.eval_env = Vector(
            partial(build_environment, config.eval_env), Streams(seed, "eval env"), eval_task
        )
        self._closed = False
        self.algorithm.learn = MethodType(as_in_a_run(self._learner), self.algorithm)  # type: ignore[method-assign]
        try:
            if info:
                self.reset(info)
        except BaseException:
            self.close()
            raise

    @property
    def steps(self) -> int:
        """How many transitions `collect` has gathered."""
        return self._trainer.steps

    def reset(self, info: Mapping[str, Any] | None = None) -> None:
        """Begin new episodes for `collect`. A value of `info` holds until it is given again."""
        self.actors.reset(info)

    def collect(self) -> Batch:
        """A [time, batch] rollout, of the kind that the algorithm plans for. Schedules move on too."""
        with self._working():
            (rollout,) = self._trainer.collect()
        self._iterations[rollout["is_first"]] = self._trainer.iteration
        self._trainer.iteration += 1
        self._trainer.steps += int(rollout["valid"].sum())
        return rollout

    def prepare(self, rollout: Batch) -> Batch:
        """The batch for `algorithm.learn`. With replay, it is `store` and then `sample`."""
        if self.replay:
            self.store(rollout)
            return self.sample()
        with self._working():
            return self._learner.with_noise(self._learner.take_in(rollout, self._generator), self._generator)

    def store(self, rollout: Batch) -> None:
        """Put a rollout into the buffers. After a gap, its first step counts as an episode's first."""
        self._replay()
        iteration = self._iterations.get(rollout["is_first"], -2)
        if iteration != self._last_stored + 1:
            is_first = rollout["is_first"]
            rollout = rollout | {"is_first": torch.cat([torch.ones_like(is_first[:1]), is_first[1:]])}
        with self._working():
            self._learner.take_in(rollout, self._generator)
        self._last_stored = iteration

    def sample(self) -> Batch:
        """A batch from the buffers."""
        if not (replay := self._replay()).ready:
            raise InputError(
                "a buffer is still empty, as a transition takes algo.n_step steps. Call store(collect()) "
                "until replay.ready."
            )
        with self._working():
            return self._learner.with_noise(tree.first(replay.sample(1, self._generator)), self._generator)

    def _replay(self) -> ReplayMemory:
        if self.replay is None:
            raise InputError(f"algo={self._config.algo.name} has no replay buffer. Use prepare(rollout).")
        return self.replay

    def evaluate(self, episodes: int | None = None) -> dict[str, Any]:
        """The greedy score on eval.env, as a run would give it."""
        with self._working():
            evaluator = build_evaluator(
                self._config.with_episodes(episodes), self._trainer.actors.tasks, self.agent.task.info_space
            )
            return evaluator.evaluate([state.capture(self.algorithm)], self.actors.info).score

    def close(self) -> None:
        self._closed = True
        for part in (self._open, self.env, self.eval_env):
            part.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def _working(self) -> Iterator[None]:
        if self._closed:
            raise InputError("these parts have been closed.")
        modes = {module: module.training for module in self.algorithm.modules()}
        try:
            with preserved_globals(), self._backend.activated():
                self.algorithm.eval()
                yield
        finally:
            for module, mode in modes.items():
                module.training = mode


def as_in_a_run(learner: Learner) -> Callable[[Algorithm, Batch], Batch]:
    """An algorithm's `learn`, with the backend's settings, seeded generators and the debug checks."""
    updates = itertools.count()

    def learn(algorithm: Algorithm, batch: Batch) -> Batch:
        with preserved_globals(), learner.backend.activated():
            learner.streams.seed_globals("own update", next(updates))
            learner.inspector.given(batch)
            try:
                metrics = learner.metrics_of(batch, type(algorithm).learn(algorithm, batch))
            except KeyError as error:
                error.add_note("parts.prepare(rollout) gives a batch with all that learn needs.")
                raise
            learner.inspector.learned(tree.apply(torch.as_tensor, metrics), algorithm)
        return metrics

    return learn
