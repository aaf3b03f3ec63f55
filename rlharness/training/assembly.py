"""Builds the components that a config names."""

import dataclasses
from contextlib import closing

import torch

from rlharness.config.schema import Config
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, BackendConfig
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import InputError
from rlharness.core.head import Head
from rlharness.core.hooks import Choice
from rlharness.core.info import spaces_of
from rlharness.core.spaces import Space
from rlharness.core.streams import Streams
from rlharness.runs.weights import Weights, start_from
from rlharness.training.evaluation import Arena, Evaluator, rows_for
from rlharness.training.inspector import Inspector, Strict
from rlharness.training.trainer import Trainer

Info = dict[str, Space] | None


def build_backend(config: Config) -> Backend:
    return config.backend.cls(config.backend.options)


def build_environment(choice: Choice, streams: Streams) -> Environment:
    streams.seed_globals("build")
    env = choice.cls(choice.options, streams)
    if not isinstance(getattr(env, "task", None), Task):
        env.close()
        raise InputError(f"env={choice.name} must set self.task to a rlharness.Task.")
    return env


def build_algorithm(config: Config, task: Task, info: Info = None) -> Algorithm:
    """On the CPU, so that the initial weights are the same on every device. `info` adds to the task's."""
    algo, options = config.algo.cls, config.algo.options
    drawn = tree.first(tree.first(algo.episode_info(options, (1, task.num_envs), torch.Generator())))
    info_space = (info or {}) | task.info_space | spaces_of(drawn)
    task = dataclasses.replace(task, info_space=dict(sorted(info_space.items())))
    Streams(config.run.seed).seed_globals("weights")
    return algo(options, config.agent.cls(config.agent.options, task, build_head(config.algo, task)), task)


def build_head(algo: Choice, task: Task) -> Head:
    try:
        head = algo.cls.head(algo.options, task)
    except TypeError as error:
        if "abstract class" not in str(error):
            raise
        raise InputError(f"the head of algo={algo.name} is incomplete. {error}.") from error
    if not isinstance(head, Head) or not hasattr(head, "size"):
        raise InputError(f"the head of algo={algo.name} must be a rlharness.Head that sets self.size.")
    return head


def build_inspector(config: Config, task: Task, backend: Backend) -> Inspector:
    names = {kind: choice.name for kind, choice in config.choices.items()}
    return Strict(names, task, backend) if config.run.debug else Inspector()


def build_trainer(
    config: Config, backend: Backend, initial: Weights | None = None, info: Info = None
) -> Trainer:
    streams = Streams(config.run.seed, "actor", 0)
    env = build_environment(config.env, streams).to(backend.device)
    try:
        algorithm = build_algorithm(config, env.task, info)
        if initial:
            start_from(algorithm, initial)
        inspector = build_inspector(config, env.task, backend)
        return Trainer(algorithm.to(backend.device), env, backend, streams, config.schedule_steps, inspector)
    except BaseException:
        env.close()
        raise


def build_arena(config: Config, rows: int | None = None) -> Arena:
    streams, rows = Streams(config.run.seed, "eval"), rows or rows_for(config.run.eval.episodes)
    choice = config.with_options("eval_env", num_envs=rows).eval_env
    return Arena(lambda: build_environment(choice, streams), cpu(config), streams, config.run.eval)


def build_evaluator(config: Config, task: Task, info: Info = None) -> Evaluator:
    """`task` is the training environment's."""
    with closing(build_arena(config, 1).new_environment()) as env:
        for kind in ("observation_space", "action_space", "info_space", "has_action_mask"):
            ours, theirs = getattr(task, kind), getattr(env.task, kind)
            if ours != theirs:
                raise InputError(
                    f"eval.env needs the {kind} of env, {ours}, but {env.task.name} has {theirs}."
                )
    played = dataclasses.replace(task, num_envs=rows_for(config.run.eval.episodes))
    arena = build_arena(config)
    inspector = build_inspector(dataclasses.replace(config, env=config.eval_env), played, arena.backend)
    return Evaluator(build_algorithm(config, task, info), arena, inspector)


def cpu(config: Config) -> Backend:
    """Where policies are evaluated and exported, whatever they were trained on."""
    return Backend(BackendConfig(compile=False, threads=config.backend.options.threads))
