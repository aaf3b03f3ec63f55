"""The built-in plugins. pyproject.toml names this module as an entry point, like any other package's."""

from rlharness.agents.feedforward import CNN, MLP, Auto, AutoConfig
from rlharness.agents.network import NetworkConfig
from rlharness.agents.random import Random
from rlharness.agents.recurrent import GRU, LSTM, RecurrentConfig, Transformer, TransformerConfig
from rlharness.algorithms.a2c import A2C, A2CConfig
from rlharness.algorithms.dqn import DQN, DQNConfig
from rlharness.algorithms.impala import IMPALA, IMPALAConfig
from rlharness.algorithms.pg import PG, PGConfig
from rlharness.algorithms.ppo import PPO, PPOConfig
from rlharness.algorithms.sac import SAC, SACConfig
from rlharness.algorithms.td3 import DDPG, TD3, DDPGConfig, TD3Config
from rlharness.backends.cpu import CPU
from rlharness.backends.cuda import CUDA
from rlharness.buffers import Prioritised, PrioritisedConfig, Reservoir, Uniform
from rlharness.core.agent import AgentConfig
from rlharness.core.backend import BackendConfig
from rlharness.core.buffer import BufferConfig
from rlharness.core.deployment import DeploymentConfig
from rlharness.core.environment import EnvironmentConfig
from rlharness.core.exporter import ExporterConfig
from rlharness.core.hooks import Plugin, hookimpl
from rlharness.core.logger import LoggerConfig
from rlharness.deployments.local import Local
from rlharness.deployments.processes import Processes
from rlharness.deployments.ray import Ray, RayConfig
from rlharness.environments.acrobot import Acrobot
from rlharness.environments.cartpole import CartPole, CartPoleConfig
from rlharness.environments.gym_ids import Gym, GymConfig
from rlharness.environments.mountaincar import MountainCar, MountainCarContinuous
from rlharness.environments.pendulum import Pendulum, PendulumConfig
from rlharness.environments.pettingzoo import PettingZoo, PettingZooConfig
from rlharness.exporters.onnx import ONNX, ONNXConfig
from rlharness.exporters.torch_archives import ExportedProgram, TorchScript
from rlharness.loggers.early_stop import EarlyStop, EarlyStopConfig
from rlharness.loggers.tensorboard import TensorBoard


@hookimpl
def rlharness_agents() -> list[Plugin]:
    return [
        Plugin("auto", AutoConfig, Auto),
        Plugin("mlp", NetworkConfig, MLP),
        Plugin("cnn", AutoConfig, CNN),
        Plugin("gru", RecurrentConfig, GRU),
        Plugin("lstm", RecurrentConfig, LSTM),
        Plugin("transformer", TransformerConfig, Transformer),
        Plugin("random", AgentConfig, Random),
    ]


@hookimpl
def rlharness_algorithms() -> list[Plugin]:
    return [
        Plugin("pg", PGConfig, PG),
        Plugin("a2c", A2CConfig, A2C),
        Plugin("ppo", PPOConfig, PPO),
        Plugin("impala", IMPALAConfig, IMPALA),
        Plugin("dqn", DQNConfig, DQN),
        Plugin("ddpg", DDPGConfig, DDPG),
        Plugin("td3", TD3Config, TD3),
        Plugin("sac", SACConfig, SAC),
    ]


@hookimpl
def rlharness_backends() -> list[Plugin]:
    return [Plugin("cpu", BackendConfig, CPU), Plugin("cuda", BackendConfig, CUDA)]


@hookimpl
def rlharness_buffers() -> list[Plugin]:
    return [
        Plugin("uniform", BufferConfig, Uniform),
        Plugin("prioritised", PrioritisedConfig, Prioritised),
        Plugin("reservoir", BufferConfig, Reservoir),
    ]


@hookimpl
def rlharness_deployments() -> list[Plugin]:
    return [
        Plugin("local", DeploymentConfig, Local),
        Plugin("processes", DeploymentConfig, Processes),
        Plugin("ray", RayConfig, Ray),
    ]


@hookimpl
def rlharness_environments() -> list[Plugin]:
    return [
        Plugin("cartpole", CartPoleConfig, CartPole),
        Plugin("pendulum", PendulumConfig, Pendulum),
        Plugin("acrobot", EnvironmentConfig, Acrobot),
        Plugin("mountaincar", EnvironmentConfig, MountainCar),
        Plugin("mountaincar_continuous", EnvironmentConfig, MountainCarContinuous),
        Plugin("gym", GymConfig, Gym),
        Plugin("pettingzoo", PettingZooConfig, PettingZoo),
    ]


@hookimpl
def rlharness_exporters() -> list[Plugin]:
    return [
        Plugin("onnx", ONNXConfig, ONNX),
        Plugin("torchscript", ExporterConfig, TorchScript),
        Plugin("pt2", ExporterConfig, ExportedProgram),
    ]


@hookimpl
def rlharness_loggers() -> list[Plugin]:
    return [
        Plugin("early_stop", EarlyStopConfig, EarlyStop),
        Plugin("tensorboard", LoggerConfig, TensorBoard),
    ]
