"""The environment that other kinds of plugin are checked in."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

SIDE = 8


class Wander(gymnasium.Env[Any, Any]):
    """A point drifts about until it leaves a square. Its episodes are short, and end in both ways."""

    def __init__(self, obs: str = "vector", action: str = "discrete") -> None:
        self.is_image, self.is_discrete = obs == "image", action == "discrete"
        image = spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.observation_space = image if self.is_image else spaces.Box(-1.0, 1.0, (2,))
        self.action_space = spaces.Discrete(3) if self.is_discrete else spaces.Box(-2.0, 2.0, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-0.5, 0.5, 2)
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        push = action - 1 if self.is_discrete else action / 2
        self.place = np.clip(self.place + 0.1 * push + self.np_random.normal(0, 0.1, 2), -1, 1)
        distance = float(np.abs(self.place).max())
        return self.observe(), 1 - distance, distance == 1, False, {}

    def observe(self) -> np.ndarray:
        if not self.is_image:
            return self.place.astype(np.float32)
        image = np.zeros((SIDE, SIDE, 3), np.uint8)
        image[tuple(((self.place + 1) / 2 * (SIDE - 1)).round().astype(int))] = 255
        return image


gymnasium.register("rlharness/Wander-v0", f"{__name__}:Wander", max_episode_steps=15)
