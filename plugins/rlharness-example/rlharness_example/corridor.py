from dataclasses import dataclass

import torch
from gymnasium import spaces
from torch import Tensor

from rlharness import EnvironmentConfig, TensorEnvironment, option


@dataclass(frozen=True)
class CorridorConfig(EnvironmentConfig):
    stride: float = option(
        0.1, above=0, at_most=0.5, help="How far one step goes. The door is 1 away at most."
    )


class Corridor(TensorEnvironment):
    """Walk left or right to the door in the middle of a corridor. Each step costs 1."""

    compiles = True
    observation_space = spaces.Box(-1.0, 1.0, (1,))
    action_space = spaces.Discrete(2)
    time_limit = 50
    noise_size = 1

    def start(self, noise: Tensor) -> Tensor:
        return 2 * noise - 1

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        position = (state[:, 0] + self.config.stride * (2 * action - 1)).clamp(-1, 1)
        at_door = position.abs() <= self.config.stride
        return position[:, None], -torch.ones_like(position), at_door
