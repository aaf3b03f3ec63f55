"""The public names, which users import from `rlharness` itself."""

from rlharness.algorithms.replay_options import ReplayConfig
from rlharness.backends.cpu import CPU
from rlharness.core import tree
from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.algorithm import Algorithm, Episodes, Optimizer, Replay, Rollouts
from rlharness.core.backend import Backend, BackendConfig, Step
from rlharness.core.buffer import Buffer, BufferConfig
from rlharness.core.card import Call, Card
from rlharness.core.deployment import Deployment, DeploymentConfig, Needs
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.errors import InputError, RunError
from rlharness.core.exporter import Exporter, ExporterConfig, Graph
from rlharness.core.head import Head
from rlharness.core.hooks import API_VERSION, Choice, Plugin, hookimpl
from rlharness.core.logger import Logger, LoggerConfig, RunView
from rlharness.core.options import changed, option, plugin_option
from rlharness.core.part import Part
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree
from rlharness.environments.game import Game, GameConfig
from rlharness.environments.tensor import TensorEnvironment
from rlharness.exporters.onnx import ONNX, ONNXConfig
from rlharness.interactive.agent import LiveAgent
from rlharness.interactive.calls import (
    build,
    evaluate,
    export_module,
    export_run,
    load,
    resume,
    train,
    verify,
)
from rlharness.interactive.parts import Parts
from rlharness.interactive.trajectories import pad
from rlharness.training.run import Run

__all__ = [
    "API_VERSION",
    "CPU",
    "ONNX",
    "Agent",
    "AgentConfig",
    "Algorithm",
    "Backend",
    "BackendConfig",
    "Batch",
    "Buffer",
    "BufferConfig",
    "Call",
    "Card",
    "Choice",
    "Deployment",
    "DeploymentConfig",
    "Environment",
    "EnvironmentConfig",
    "Episodes",
    "Exporter",
    "ExporterConfig",
    "Game",
    "GameConfig",
    "Graph",
    "Head",
    "InputError",
    "LiveAgent",
    "Logger",
    "LoggerConfig",
    "Needs",
    "ONNXConfig",
    "Optimizer",
    "Part",
    "Parts",
    "Plugin",
    "Replay",
    "ReplayConfig",
    "Rollouts",
    "Run",
    "RunError",
    "RunView",
    "Step",
    "Streams",
    "Task",
    "TensorEnvironment",
    "Tree",
    "build",
    "changed",
    "evaluate",
    "export_module",
    "export_run",
    "hookimpl",
    "load",
    "option",
    "pad",
    "plugin_option",
    "resume",
    "train",
    "tree",
    "verify",
]
