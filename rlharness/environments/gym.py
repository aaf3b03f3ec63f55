"""Any Gymnasium environment as a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.errors import InputError
from rlharness.core.options import option
from rlharness.core.shapes import expect_shape
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree
from rlharness.environments import gym_ids
from rlharness.environments.gym_row import GymRow, split_actions


@dataclass(frozen=True)
class GymConfig(EnvironmentConfig):
    id: str | None = option(None, help="A registered id such as Acrobot-v1, or module:Id-v0.")
    kwargs: dict[str, Any] = option({}, help="Arguments for the environment, as in env.kwargs.g=9.81.")


class Gym(Environment):
    """Any Gymnasium environment, chosen by env.id."""

    # Gymnasium's vector environments are not used: they share seeds between neighbouring runs, put a
    # filler step after each episode, and cannot let a finished row wait.

    def __init__(self, config: GymConfig, streams: Streams) -> None:
        super().__init__(config, streams)
        if not config.id:
            raise InputError("env=gym needs env.id, as in env.id=Acrobot-v1.")
        make = partial(gym_ids.make, config.id, config.max_episode_steps, config.kwargs)
        self.rows = [GymRow(make, streams.child(index)) for index in range(config.num_envs)]
        env = self.rows[0].env
        limit = env.spec.max_episode_steps if env.spec else None
        self.task = Task(config.id, env.observation_space, env.action_space, config.num_envs, limit)
        self.device = torch.device("cpu")
        self.restart = True

    def reset(self, noise: Tensor, restart: bool) -> None:
        self.device, self.restart = noise.device, restart
        for row in self.rows:
            row.start()
        self.obs = self.observations()

    def observe(self) -> Batch:
        return {
            "obs": self.obs,
            "is_first": flags(tuple([not row.actions for row in self.rows]), self.device),
        }

    def step(self, action: Tensor, noise: Tensor) -> Batch:
        space = self.task.action_space
        expect_shape((len(self.rows), *(space.shape or ())), action=action)
        valid = tuple([row.running for row in self.rows])
        outcomes = [
            row.step(one) if row.running else (0.0, False, False)
            for row, one in zip(self.rows, split_actions(action.cpu().numpy(), space), strict=True)
        ]
        reward, terminated, truncated = zip(*outcomes, strict=True)
        next_obs = self.obs = self.observations()
        if self.restart and (ended := [row for row in self.rows if not row.running]):
            for row in ended:
                row.start()
            self.obs = self.observations()
        return {
            "next_obs": next_obs,
            "reward": self.tensor(reward, np.float32),
            "terminated": flags(terminated, self.device),
            "truncated": flags(truncated, self.device),
            "valid": flags(valid, self.device),
        }

    def observations(self) -> Tree:
        columns = zip(*[row.obs for row in self.rows], strict=True)
        return tree.rebuild(self.rows[0].layout.tree, map(self.tensor, columns))

    def tensor(self, values: Sequence[Any], dtype: Any = None) -> Tensor:
        return torch.from_numpy(np.array(values, dtype)).to(self.device)

    def get_extra_state(self) -> list[dict[str, Any]]:
        return [row.state_dict() for row in self.rows]

    def set_extra_state(self, state: list[dict[str, Any]]) -> None:
        for row, saved in zip(self.rows, state, strict=True):
            row.load_state_dict(saved)

    def close(self) -> None:
        for row in self.rows:
            row.env.close()


@lru_cache(maxsize=64)
def flags(values: tuple[bool, ...], device: torch.device) -> Tensor:
    """Most steps have the flags of the step before, and making a tensor costs as much as a small step."""
    return torch.from_numpy(np.array(values)).to(device)
