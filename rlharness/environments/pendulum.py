"""A uniform rod of unit mass and length on a weak motor, with the constants of Pendulum-v1."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.core.environment import EnvironmentConfig
from rlharness.core.options import option
from rlharness.environments.classic import ClassicControl

MAX_SPIN = 8.0
MAX_TORQUE = 2.0
DT = 0.05

BOUND = np.array([1, 1, MAX_SPIN], np.float32)


@dataclass(frozen=True)
class PendulumConfig(EnvironmentConfig):
    gravity: float = option(10.0, at_least=0, help="Acceleration due to gravity.")


class Pendulum(ClassicControl):
    """Swing a pendulum up and hold it there. Follows Gymnasium's Pendulum-v1."""

    compiles = True
    follows = "Pendulum-v1"
    observation_space = spaces.Box(-BOUND, BOUND)
    action_space = spaces.Box(-MAX_TORQUE, MAX_TORQUE, (1,))
    time_limit = 200
    noise_size = 2

    def start(self, noise: Tensor) -> Tensor:
        angle, spin = (2 * noise - 1).unbind(1)
        return torch.stack([math.pi * angle, spin], 1)

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        angle, spin = state.unbind(1)
        torque = action[:, 0].clamp(-MAX_TORQUE, MAX_TORQUE)
        from_upright = (angle + math.pi) % math.tau - math.pi
        cost = from_upright.square() + 0.1 * spin.square() + 0.001 * torque.square()
        spin = (spin + DT * (1.5 * self.config.gravity * angle.sin() + 3 * torque)).clamp(-MAX_SPIN, MAX_SPIN)
        state = torch.stack([from_upright + DT * spin, spin], 1)
        return state, -cost, torch.zeros_like(cost, dtype=torch.bool)

    def sense(self, state: Tensor) -> Tensor:
        angle, spin = state.unbind(1)
        return torch.stack([angle.cos(), angle.sin(), spin], 1)
