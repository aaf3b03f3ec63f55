"""The built-in plugins. pyproject.toml names this module as an entry point, like any other package's."""

from rlharness.agents.mlp import MLP, MLPConfig
from rlharness.algorithms.pg import PG, PGConfig
from rlharness.algorithms.ppo import PPO, PPOConfig
from rlharness.backends.cpu import CPU
from rlharness.backends.cuda import CUDA
from rlharness.core.backend import BackendConfig
from rlharness.core.environment import EnvironmentConfig
from rlharness.core.hooks import Plugin, hookimpl
from rlharness.environments.cartpole import CartPole
from rlharness.environments.gym import Gym, GymConfig
from rlharness.environments.pendulum import Pendulum, PendulumConfig


@hookimpl
def rlharness_agents() -> list[Plugin]:
    return [Plugin("mlp", MLPConfig, MLP)]


@hookimpl
def rlharness_algorithms() -> list[Plugin]:
    return [Plugin("pg", PGConfig, PG), Plugin("ppo", PPOConfig, PPO)]


@hookimpl
def rlharness_backends() -> list[Plugin]:
    return [Plugin("cpu", BackendConfig, CPU), Plugin("cuda", BackendConfig, CUDA)]


@hookimpl
def rlharness_environments() -> list[Plugin]:
    return [
        Plugin("cartpole", EnvironmentConfig, CartPole),
        Plugin("pendulum", PendulumConfig, Pendulum),
        Plugin("gym", GymConfig, Gym),
    ]
