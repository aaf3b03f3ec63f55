"""Builds the single components that a config names."""

import dataclasses

import torch

from rlharness.config.schema import Config
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend, BackendConfig
from rlharness.core.deployment import Deployment
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import InputError
from rlharness.core.head import Head
from rlharness.core.hooks import Choice
from rlharness.core.info import spaces_of
from rlharness.core.spaces import Space
from rlharness.core.streams import Streams
from rlharness.training.inspector import Inspector, Strict

Info = dict[str, Space] | None


def build_backend(config: Config) -> Backend:
    return config.backend.cls(config.backend.options)


def build_deployment(config: Config) -> Deployment:
    return config.deploy.cls(config.deploy.options)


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
    if task.global_size and not algo.takes_global_state:
        raise InputError(f"algo={config.algo.name} has no use for env.global_state=true. Try algo=ppo.")
    drawn = tree.first(tree.first(algo.episode_info(options, (1, task.num_envs), torch.Generator())))
    info_space = (info or {}) | task.info_space | spaces_of(drawn)
    task = dataclasses.replace(task, info_space=dict(sorted(info_space.items())))
    policy_streams(Streams(config.run.seed), task).seed_globals("weights")
    return algo(options, config.agent.cls(config.agent.options, task, build_head(config.algo, task)), task)


def policy_streams(streams: Streams, task: Task) -> Streams:
    return streams.child(task.policy) if task.policy else streams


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


def cpu(config: Config) -> Backend:
    """Where policies are evaluated and exported, whatever they were trained on."""
    return Backend(BackendConfig(compile=False, threads=config.backend.options.threads))
