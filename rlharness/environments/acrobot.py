"""The two-link arm of Sutton and Barto's book, with links of unit mass, length and inertia."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.environments.classic import ClassicControl

GRAVITY = 9.8
MAX_SPINS = (4 * math.pi, 9 * math.pi)
DT = 0.2

BOUND = np.array([1, 1, 1, 1, *MAX_SPINS], np.float32)


class Acrobot(ClassicControl):
    """Swing the tip of a hanging arm up, with a motor at its elbow. Follows Gymnasium's Acrobot-v1."""

    compiles = True
    follows = "Acrobot-v1"
    observation_space = spaces.Box(-BOUND, BOUND)
    action_space = spaces.Discrete(3)
    time_limit = 500
    noise_size = 4

    def start(self, noise: Tensor) -> Tensor:
        return 0.2 * noise - 0.1

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        slopes = [rates(state, action - 1)]  # one Runge-Kutta step of the fourth order
        for share in (0.5, 0.5, 1):
            slopes.append(rates(state + share * DT * slopes[-1], action - 1))
        state = state + DT / 6 * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3])
        shoulder, elbow = ((state[:, :2] + math.pi) % math.tau - math.pi).unbind(1)
        spins = [state[:, 2 + joint].clamp(-limit, limit) for joint, limit in enumerate(MAX_SPINS)]
        is_up = shoulder.cos() + (shoulder + elbow).cos() < -1
        return torch.stack([shoulder, elbow, *spins], 1), is_up.float() - 1, is_up

    def sense(self, state: Tensor) -> Tensor:
        shoulder, elbow, *spins = state.unbind(1)
        return torch.stack([shoulder.cos(), shoulder.sin(), elbow.cos(), elbow.sin(), *spins], 1)


def rates(state: Tensor, torque: Tensor) -> Tensor:
    """The time derivative of [shoulder, elbow, their two spins], from inertia @ acceleration = force."""
    shoulder, elbow, shoulder_spin, elbow_spin = state.unbind(1)
    cos, half_sin = elbow.cos(), 0.5 * elbow.sin()
    whole, coupling, forearm = 3.5 + cos, 1.25 + 0.5 * cos, 1.25  # the matrix of inertia
    weight = 0.5 * GRAVITY * (shoulder + elbow).sin()
    swirl = half_sin * elbow_spin * (elbow_spin + 2 * shoulder_spin)
    on_shoulder = swirl - 1.5 * GRAVITY * shoulder.sin() - weight
    on_elbow = torque - half_sin * shoulder_spin.square() - weight
    determinant = whole * forearm - coupling.square()
    shoulder_rate = (forearm * on_shoulder - coupling * on_elbow) / determinant
    elbow_rate = (whole * on_elbow - coupling * on_shoulder) / determinant
    return torch.stack([shoulder_spin, elbow_spin, shoulder_rate, elbow_rate], 1)
