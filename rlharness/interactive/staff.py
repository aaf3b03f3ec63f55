"""The actors and the learner of `Parts`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import Any, NamedTuple

from rlharness.config.compose import compose
from rlharness.config.overrides import applied, key_of
from rlharness.config.schema import Config
from rlharness.core.deployment import Deployment
from rlharness.core.errors import InputError
from rlharness.core.hooks import Choice
from rlharness.core.info import info_rows
from rlharness.core.options import parse, to_plain
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.interactive.own import choosing, registry_with
from rlharness.training.actors.pool import Actors
from rlharness.training.assembly import expect_alike
from rlharness.training.components import build_environment
from rlharness.training.trainer import Trainer

Working = Callable[[], AbstractContextManager[None]]


class LiveActor(NamedTuple):
    number: int
    rows: range  # of a rollout, and of `info`


class LiveActors:
    """A sequence of the actors. What is asked of it, all of them do."""

    def __init__(self, trainer: Trainer, config: Config, deployment: Deployment, working: Working) -> None:
        self._trainer, self._config, self._deployment, self._working = trainer, config, deployment, working
        self._task = task = trainer.learners[0].task
        shares = enumerate(trainer.actors.shares)
        self._each = [LiveActor(n, range(it.start * task.seats, it.stop * task.seats)) for n, it in shares]
        self.info: Batch = {}

    def __len__(self) -> int:
        return len(self._each)

    def __getitem__(self, number: int) -> LiveActor:
        return self._each[number]

    def __iter__(self) -> Iterator[LiveActor]:
        return iter(self._each)

    def reset(self, info: Mapping[str, Any] | None = None) -> None:
        """Begin new episodes. A value of `info` holds until it is given again."""
        with self._working():
            self.info = self.info | info_rows(info or {}, self._task.info_space, self._task.num_envs)
            self._trainer.begin_episodes(self.info)

    def push_weights(self) -> None:
        """From now on they act with the learner's weights as they are now, until the next push."""
        with self._working():
            self._trainer.schedule()
            self._trainer.actors.push()

    def set_env(self, *overrides: str, env: Any = None) -> None:
        """Begin new episodes in another environment, with equal spaces, and with the learner's weights."""
        trainer, config = self._trainer, with_env(self._config, overrides, env)
        config = config.with_run(seed=Streams(config.run.seed).seed("next"))  # or its episodes would repeat
        with self._working():
            trial = build_environment(config.with_options("env", num_envs=1).env, Streams(config.run.seed))
            with closing(trial):
                expect_alike(trainer.actors.tasks, trial.tasks, "the new environment", ["global_size"])
            trainer.learners[0].expect_episodes_of(trial.task)
            (old := trainer.actors).close()
            trainer.actors, self._config = Actors(config, trainer.backend, self._deployment), config
            trainer.actors.hire(old.algorithms, old.originals)
            trainer.begin_episodes(self.info)
            if not old.follows:
                trainer.actors.push()


def with_env(config: Config, overrides: Sequence[str], env: Any) -> Config:
    keys, own = list(map(key_of, overrides)), {} if env is None else {"env": env}
    for key in (key for key in keys if key.partition(".")[0] != "env" or key == "env.num_envs"):
        raise InputError(f"set_env takes env and its options, but for their number. It cannot change {key}.")
    if own or "env" in keys:
        registry = registry_with(own) if own else config.registry
        choice = compose(["preset=none", *choosing(own, overrides), *overrides], registry).env
    else:
        options = applied({"env": to_plain(config.env.options)}, overrides)["env"]
        choice = Choice(config.env.entry, parse(type(config.env.options), options, "env", config.env.name))
    return replace(config, env=choice).with_options("env", num_envs=config.env.options.num_envs)


class LiveLearner:
    def __init__(self, trainer: Trainer, working: Working) -> None:
        self._learner, self._working, self._updates = trainer.learners[0], working, 0
        self.algorithm = self._learner.algorithm

    @property
    def steps(self) -> int:
        """How many transitions `update` has been given."""
        return self._learner.steps

    def update(self, rollout: Batch) -> dict[str, float]:
        """All that a run does with a rollout: targets, every minibatch, and the normalisers."""
        if "next_obs" not in rollout:
            raise InputError("update takes what collect gave. A prepared batch is for algorithm.learn.")
        with self._working():
            self._learner.checked(rollout)
            metrics = self._learner.update(rollout, self._updates)
        self._updates += 1
        return metrics
