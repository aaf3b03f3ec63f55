"""What the built-in agents share: frame history, then an encoder, then any memory, then the policy."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks import Activation, Encoder, History, Memory, mlp
from rlharness.blocks.own_encoder import OwnEncoder
from rlharness.core import tree
from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.spaces import Space
from rlharness.core.tree import Batch, Tree


@dataclass(frozen=True)
class NetworkConfig(AgentConfig):
    hidden: tuple[int, ...] | None = option(
        None,
        at_least=1,
        help="Hidden layers of policy and critics. null: [64,64], or [256,256] for sac and td3.",
    )
    activation: Activation | None = option(
        None, help="tanh, relu, elu or silu. null: tanh, or relu with a replay buffer."
    )
    layer_norm: bool | None = option(
        None, help="Normalise each hidden layer. null: no, unless the algorithm asks for it."
    )
    frames: int | None = option(
        None, at_least=1, at_most=1024, help="How many observations it sees at once. null: 1, or 4 for Atari."
    )


class Network(Agent):
    compiles = True

    def __init__(self, config: NetworkConfig, task: Task, head: Head) -> None:
        super().__init__(config, task, head)
        self.frames = frames = config.frames or task.frames
        self.history = History(task.observation_space, frames) if frames > 1 else None
        self.encoder = self.new_encoder(task.observation_space, frames)
        self.info = Encoder(spaces.Dict(task.info_space), config.normalize_obs) if task.info_space else None
        size = self.encoder.size + (self.info.size if self.info else 0)
        self.memory = self.new_memory(size)
        self.size = size + (self.memory.size if self.memory else 0)
        self.span = self.config.span if self.memory else 1  # frames are in the recorded state of each step
        # Small outputs make the first policy nearly uniform.
        self.policy = self.new_mlp([self.size, *self.config.hidden, head.size], 0.01)

    @abstractmethod
    def new_encoder(self, space: Space, frames: int) -> Encoder | OwnEncoder: ...

    def new_memory(self, inputs: int) -> Memory | None:
        return None

    def new_mlp(self, sizes: list[int], output_gain: float = 1.0) -> nn.Module:
        return mlp(sizes, self.config.activation, output_gain, self.config.layer_norm)

    def initial_state(self, is_first: Tensor, info: Batch) -> Batch:
        parts = [part.initial_state(is_first) for part in (self.history, self.memory) if part]
        return {name: leaf for part in parts for name, leaf in part.items()}

    def perceive(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        obs, frames = self.history(obs, state) if self.history else (obs, {})
        features = self.encode(obs, info)
        if not self.memory:
            return features, frames
        recalled, memory = self.memory(features, state)
        return torch.cat([features, recalled], 1), frames | memory

    def recall(self, batch: Batch) -> Tensor:
        """As `perceive` at each step in turn, but with one call of the encoder."""
        obs, state, is_first = batch["obs"], tree.first(batch["state"]), batch["is_first"]
        if self.history:
            obs = self.history.unroll(obs, state, is_first)
        features = self.encode(obs, batch["info"])
        if not self.memory:
            return features
        recalled = self.memory.unroll(features.unflatten(0, is_first.shape), state, is_first)
        return torch.cat([features, recalled.flatten(0, 1)], 1)

    def encode(self, obs: Tree, info: Batch) -> Tensor:
        return torch.cat([self.encoder(obs), self.info(info)], 1) if self.info else self.encoder(obs)

    def respond(self, features: Tensor) -> Tensor:
        return self.policy(features)

    def critic(self) -> nn.Module:
        return self.new_mlp([self.size, *self.config.hidden, 1])

    def action_critic(self, action_size: int) -> nn.Module:
        return self.new_mlp([self.size + action_size, *self.config.hidden, 1])

    def state_after(self, earlier: Tree) -> Batch:
        return self.history.state_after(earlier) if self.history else {}

    def update_normalizers(self, rollout: Batch) -> None:
        self.encoder.preprocess.update(rollout["obs"], rollout["valid"])
        if self.info:
            self.info.preprocess.update(rollout["info"], rollout["valid"])
