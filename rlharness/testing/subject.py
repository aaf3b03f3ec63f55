"""The plugin under test, and the small runs that it is tried in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from rlharness.config.compose import compose
from rlharness.config.overrides import key_of, split
from rlharness.config.schema import Config, merged, parse_config
from rlharness.config.settle import settle
from rlharness.core.errors import InputError, RunError
from rlharness.core.kinds import KINDS, checked_kind
from rlharness.core.registry import Registry
from rlharness.core.streams import preserved_globals
from rlharness.training.actors.crew import Post
from rlharness.training.actors.sites import Here
from rlharness.training.assembly import build_trainer
from rlharness.training.components import build_backend, build_deployment
from rlharness.training.trainer import Trainer

Sections = Mapping[str, Mapping[str, Any]]

WANDER = "rlharness.testing.wander:rlharness/Wander-v0"
TASKS = (("vector", "discrete"), ("vector", "box"), ("image", "discrete"))
PARTNERS = {"buffer": ("algo=dqn",), "exporter": ("agent=gru",), "deploy": ("actors=3", "agent=gru")}
EPISODE = 40  # steps, at most, so that a short run sees several ends
PATIENCE = 100_000  # steps in which an algorithm must have begun to learn
# A plugin gets those that it has.
SMALL: Sections = {
    "env": {"num_envs": 4},
    "algo": {"rollout_steps": 32, "minibatch_size": 64, "epochs": 2, "batch_size": 16, "train_every": 32}
    | {"learning_starts": 64, "buffer_size": 300},
    "backend": {"compile": False},
    "eval": {"episodes": 4},
}


class Subject:
    def __init__(self, choice: str, overrides: Sequence[str]) -> None:
        _, word, name = split(choice)
        kind = checked_kind(word)
        self.kind, self.choice = kind, f"{kind}={name}"
        self.overrides = [*PARTNERS.get(kind, ()), f"{KINDS[kind].key}={name}", *overrides]
        self.given = {key_of(override) for override in self.overrides}
        task = [] if "env" in self.given else [f"env={WANDER}"]
        self.config = compose(["preset=none", *task, *self.overrides], Registry())

    def adapted(self, config: Config, sections: Sections) -> Config:
        """With those of the options that it has, unless the user has set them."""
        values = config.to_plain()
        for section, options in sections.items():
            free = [key for key in options if key in values[section] and f"{section}.{key}" not in self.given]
            values[section] |= {key: options[key] for key in free}
        return parse_config(values, config.registry)

    @cached_property
    def trials(self) -> list[Config]:
        """One for each kind of task that the plugin takes. The first serves where one is enough."""
        base, trials, refusals = self.adapted(self.config, SMALL), list[Config](), []
        tasks = [{"kwargs": {"obs": obs, "action": action}} for obs, action in TASKS]
        for task in [{}] if "env" in self.given else tasks:
            if self.kind == "algo" and trials and task is tasks[-1]:
                break  # images are the agent's business
            config = parse_config(merged(base.to_plain(), {"env": task}), base.registry)
            try:
                with live(config) as trainer:
                    limit = min(trainer.learners[0].task.time_limit or EPISODE, EPISODE)
            except InputError as error:
                refusals.append(error)
                continue
            limit = config.env.options.max_episode_steps or limit
            trials.append(self.adapted(config, {"env": {"max_episode_steps": limit}}))
        if not trials:
            is_choosy = self.kind in ("algo", "agent") and "env" not in self.given
            advice = "\nTo check it on a task that it takes, add env=NAME." * is_choosy
            raise InputError(f"{refusals[0]}{advice}") from refusals[0]
        return trials


@contextmanager
def live(config: Config) -> Iterator[Trainer]:
    config, _ = settle(config)
    backend = build_backend(config)
    with (
        preserved_globals(),
        backend.activated(),
        closing(build_deployment(config)) as deployment,
        closing(build_trainer(config, backend, deployment)) as trainer,
    ):
        try:
            yield trainer
        except Exception as error:
            task = trainer.learners[0].task
            error.add_note(f"observations from {task.observation_space} and actions from {task.action_space}")
            raise


def first_actor(trainer: Trainer) -> Post:
    if not isinstance(site := trainer.actors.site, Here):
        raise InputError("this check looks inside an actor, so it needs deploy=local.")
    return site.crew.posts[0]


def train(trainer: Trainer, iterations: int) -> None:
    """For so many iterations in which it learns."""
    while iterations:
        trainer.iterate()
        iterations -= trainer.has_learned
        if not trainer.has_learned and trainer.steps > PATIENCE:
            raise RunError(f"learn was not called in {PATIENCE:,} steps. Give options that start it sooner.")


def expect(condition: object, advice: str) -> None:
    if not condition:
        raise RunError(advice)
