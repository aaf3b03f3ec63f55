"""Puts the components of a config together: to train, and to evaluate."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing

from rlharness.config.schema import Config
from rlharness.core.backend import Backend
from rlharness.core.deployment import Deployment
from rlharness.core.environment import Task
from rlharness.core.errors import InputError
from rlharness.core.streams import Streams
from rlharness.runs.weights import Weights, start_from
from rlharness.training.actors.pool import Actors
from rlharness.training.components import (
    Info,
    build_algorithm,
    build_environment,
    build_inspector,
    cpu,
    policy_streams,
)
from rlharness.training.evaluation import Arena, Evaluator, rows_for
from rlharness.training.learner import Learner
from rlharness.training.trainer import Trainer

AGREED = ("players", "observation_space", "action_space", "info_space", "has_action_mask")


def build_trainer(
    config: Config,
    backend: Backend,
    deployment: Deployment,
    initial: Sequence[Weights] = (),
    info: Info = None,
) -> Trainer:
    """`initial` holds weights for each policy, or the same for all."""
    actors = Actors(config, backend, deployment)
    try:
        if len(initial) not in (0, 1, count := len(actors.tasks)):
            raise InputError(f"{initial[0].source} has {len(initial)} policies, but this run has {count}.")
        learners = []
        for index, task in enumerate(actors.tasks):
            algorithm = build_algorithm(config, task, info)
            if initial:
                start_from(algorithm, initial[index % len(initial)])
            streams = policy_streams(Streams(config.run.seed, "actor", 0), task)
            inspector = build_inspector(config, task, backend)
            learners.append(Learner(algorithm.to(backend.device), backend, streams, inspector))
        return Trainer(learners, actors, backend, config.schedule_steps)
    except BaseException:
        actors.close()
        raise


def build_arena(config: Config, rows: int | None = None) -> Arena:
    streams, rows = Streams(config.run.seed, "eval"), rows or rows_for(config.run.eval.episodes)
    choice = config.with_options("eval_env", num_envs=rows).eval_env
    return Arena(lambda: build_environment(choice, streams), cpu(config), streams, config.run.eval)


def build_evaluator(config: Config, tasks: Sequence[Task], info: Info = None) -> Evaluator:
    """`tasks` are the training environment's."""
    with closing(build_arena(config, 1).new_environment()) as env:
        expect_alike(tasks, env.tasks, "eval.env")
    arena, named = build_arena(config), dataclasses.replace(config, env=config.eval_env)
    played = [dataclasses.replace(it, num_envs=it.seats * rows_for(config.run.eval.episodes)) for it in tasks]
    inspectors = [build_inspector(named, task, arena.backend) for task in played]
    return Evaluator([build_algorithm(config, task, info) for task in tasks], arena, inspectors)


def expect_alike(tasks: Sequence[Task], others: Sequence[Task], key: str, also: Sequence[str] = ()) -> None:
    """`key` is what the user calls the environment of the `others`."""
    for kind in (*AGREED, *also):
        ours, theirs = ([getattr(task, kind) for task in side] for side in (tasks, others))
        if ours != theirs:
            needed, found = (" and ".join(map(str, side)) for side in (ours, theirs))
            raise InputError(f"{key} needs the {kind} of env, {needed}, but {others[0].name} has {found}.")
