"""Builds the components that a config names."""

import dataclasses
from contextlib import closing

from rlharness.config.schema import Choice, Config
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, BackendConfig
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import InputError
from rlharness.core.streams import Streams
from rlharness.training.evaluation import Evaluator, rows_for
from rlharness.training.trainer import Trainer


def build_backend(config: Config) -> Backend:
    return config.backend.cls(config.backend.options)


def build_environment(choice: Choice, streams: Streams) -> Environment:
    streams.seed_globals("build")
    return choice.cls(choice.options, streams)


def build_algorithm(config: Config, task: Task) -> Algorithm:
    """On the CPU, so that the initial weights are the same on every device."""
    Streams(config.run.seed).seed_globals("weights")
    head = config.algo.cls.head(config.algo.options, task)
    agent = config.agent.cls(config.agent.options, task.observation_space, head)
    return config.algo.cls(config.algo.options, agent, task)


def build_trainer(config: Config, backend: Backend) -> Trainer:
    streams = Streams(config.run.seed, "actor", 0)
    env = build_environment(config.env, streams).to(backend.device)
    try:
        algorithm = build_algorithm(config, env.task).to(backend.device)
        return Trainer(algorithm, env, backend, streams, config.schedule_steps)
    except BaseException:
        env.close()
        raise


def build_evaluator(config: Config, task: Task) -> Evaluator:
    """`task` is the training environment's."""
    streams, choice = Streams(config.run.seed, "eval"), config.eval_env
    options = dataclasses.replace(choice.options, num_envs=rows_for(config.run.eval.episodes))

    def new_environment() -> Environment:
        return build_environment(dataclasses.replace(choice, options=options), streams)

    with closing(new_environment()) as env:
        for kind in ("observation_space", "action_space"):
            ours, theirs = getattr(task, kind), getattr(env.task, kind)
            if ours != theirs:
                raise InputError(
                    f"eval.env needs the {kind} of env, {ours}, but {env.task.name} has {theirs}."
                )
    return Evaluator(build_algorithm(config, task), new_environment, cpu(config), streams, config.run.eval)


def cpu(config: Config) -> Backend:
    """Where policies are evaluated and exported, whatever they were trained on."""
    return Backend(BackendConfig(compile=False, threads=config.backend.options.threads))
