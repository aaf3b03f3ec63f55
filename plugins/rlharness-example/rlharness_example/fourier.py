from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rlharness import Agent, AgentConfig, Batch, Head, Task, Tree, option
from rlharness.blocks import Encoder, mlp


@dataclass(frozen=True)
class FourierConfig(AgentConfig):
    features: int = option(128, at_least=1, help="How many waves.")
    bandwidth: float = option(
        2.0, above=0, help="How far apart two observations are before they look unlike."
    )


class Fourier(Agent):
    """A linear policy on random Fourier features (Rajeswaran et al., 2017)."""

    compiles = True
    frequency: Tensor
    phase: Tensor

    def __init__(self, config: FourierConfig, task: Task, head: Head) -> None:
        super().__init__(config, task, head)
        self.encoder = Encoder(task.observation_space, config.normalize_obs)
        self.register_buffer("frequency", torch.randn(self.encoder.size, config.features) / config.bandwidth)
        self.register_buffer("phase", 2 * torch.pi * torch.rand(config.features))
        self.policy = mlp([config.features, head.size], "tanh", output_gain=0.01)

    def perceive(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        waves = torch.sin(self.encoder(obs) @ self.frequency + self.phase)
        return waves * (2 / self.config.features) ** 0.5, state

    def respond(self, features: Tensor) -> Tensor:
        return self.policy(features)

    def critic(self) -> nn.Module:
        return nn.Linear(self.config.features, 1)

    def update_normalizers(self, rollout: Batch) -> None:
        self.encoder.preprocess.update(rollout["obs"], rollout["valid"])
