"""Train on an environment and a network that this script defines, then verify, extend and use the run."""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import rlharness

MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


class Fetch(gymnasium.Env):
    """Walk to a target on a grid. Moves that would leave the grid are masked."""

    def __init__(self, size: int = 5) -> None:
        place = spaces.Box(0, size - 1, (2,), np.int64)
        self.observation_space = spaces.Dict(me=place, target=place)
        self.action_space, self.size = spaces.Discrete(4), size

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.me, self.target = self.np_random.integers(self.size, size=(2, 2))
        return self.show()

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.me = self.me + MOVES[action]
        arrived, (obs, info) = (self.me == self.target).all(), self.show()
        return obs, 1.0 if arrived else -0.05, arrived, False, info

    def show(self) -> tuple[dict, dict]:
        inside = ((self.me + MOVES >= 0) & (self.me + MOVES < self.size)).all(1)
        return {"me": self.me, "target": self.target}, {"action_mask": inside}


class Compass(nn.Module):
    """Returns features. The harness adds a layer for the policy, and one for the critic."""

    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(observation_space["me"].shape[0], 32), nn.LayerNorm(32), nn.ReLU()
        )

    def forward(self, obs: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.layers(obs["target"] - obs["me"])


own = {"env": Fetch, "agent": Compass}
options = ["algo=ppo", "algo.lr=3e-3", "algo.rollout_steps=64", "algo.epochs=4", "env.max_episode_steps=30"]
run = rlharness.train(*options, "total_steps=4000", **own)
print("repeats", rlharness.verify(run.dir, **own)["same"])
run = rlharness.resume(run.dir, "total_steps=8000", **own)

agent, env = rlharness.load(run.dir, **own), Fetch()
obs, info = env.reset(seed=0)
print(obs, "->", MOVES[agent.predict(obs, info["action_mask"])])
print("score", run.result["eval"]["mean"])
