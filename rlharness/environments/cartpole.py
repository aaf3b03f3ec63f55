"""The cart and pole of Barto, Sutton and Anderson (1983), with the constants of CartPole-v1."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.core.environment import EnvironmentConfig
from rlharness.core.options import option
from rlharness.core.streams import Streams
from rlharness.environments.classic import ClassicControl

GRAVITY = 9.8
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_LENGTH = 0.5
FORCE = 10.0
DT = 0.02
MAX_POSITION = 2.4
MAX_ANGLE = math.radians(12)

LEVER = POLE_MASS * HALF_LENGTH / TOTAL_MASS
BOUND = np.array([2 * MAX_POSITION, np.inf, 2 * MAX_ANGLE, np.inf], np.float32)


@dataclass(frozen=True)
class CartPoleConfig(EnvironmentConfig):
    velocities: bool = option(True, help="Show the two velocities. Without them the task needs memory.")


class CartPole(ClassicControl):
    """Push a cart left or right to keep its pole upright. Follows Gymnasium's CartPole-v1."""

    compiles = True
    follows = "CartPole-v1"
    action_space = spaces.Discrete(2)
    time_limit = 500
    noise_size = 4

    def __init__(self, config: CartPoleConfig, streams: Streams) -> None:
        bound = BOUND if config.velocities else BOUND[::2]
        self.observation_space = spaces.Box(-bound, bound)
        super().__init__(config, streams)

    def sense(self, state: Tensor) -> Tensor:
        return state if self.config.velocities else state[:, ::2]

    def start(self, noise: Tensor) -> Tensor:
        return 0.1 * noise - 0.05

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, velocity, angle, spin = state.unbind(1)
        sin, cos = angle.sin(), angle.cos()
        push = (2 * action - 1) * (FORCE / TOTAL_MASS) + LEVER * spin.square() * sin
        spin_rate = (GRAVITY * sin - cos * push) / (HALF_LENGTH * 4 / 3 - LEVER * cos.square())
        acceleration = push - LEVER * spin_rate * cos
        state = state + DT * torch.stack([velocity, acceleration, spin, spin_rate], 1)
        fallen = (state[:, 0].abs() > MAX_POSITION) | (state[:, 2].abs() > MAX_ANGLE)
        return state, torch.ones_like(angle), fallen
