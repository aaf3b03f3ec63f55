"""Moore's car (1990), which is too weak to climb its hill without first rocking back."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.environments.classic import ClassicControl

WALL, END = -1.2, 0.6
MAX_SPEED = 0.07
GRAVITY = 0.0025


class Valley(ClassicControl):
    compiles = True
    observation_space = spaces.Box(*np.array([[WALL, -MAX_SPEED], [END, MAX_SPEED]], np.float32))
    noise_size = 1

    def start(self, noise: Tensor) -> Tensor:
        return torch.cat([0.2 * noise - 0.6, torch.zeros_like(noise)], 1)


def drive(state: Tensor, push: Tensor, goal: float) -> tuple[Tensor, Tensor]:
    """The next position and velocity, and whether the car has arrived."""
    position, velocity = state.unbind(1)
    velocity = (velocity + push - GRAVITY * (3 * position).cos()).clamp(-MAX_SPEED, MAX_SPEED)
    position = (position + velocity).clamp(WALL, END)
    velocity = torch.where(position > WALL, velocity, velocity.clamp(min=0))
    return torch.stack([position, velocity], 1), (position >= goal) & (velocity >= 0)


class MountainCar(Valley):
    """Reach the hilltop in few steps. Follows Gymnasium's MountainCar-v0."""

    follows = "MountainCar-v0"
    action_space = spaces.Discrete(3)
    time_limit = 200

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, arrived = drive(state, 0.001 * (action - 1), 0.5)
        return state, torch.full_like(state[:, 0], -1), arrived


class MountainCarContinuous(Valley):
    """Reach the hilltop on little fuel. Follows Gymnasium's MountainCarContinuous-v0."""

    follows = "MountainCarContinuous-v0"
    action_space = spaces.Box(-1.0, 1.0, (1,))
    time_limit = 999

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, arrived = drive(state, 0.0015 * action[:, 0].clamp(-1, 1), 0.45)
        return state, 100 * arrived - 0.1 * action[:, 0].square(), arrived
