"""The base of environments that are written as equations on a batch of tensors."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from rlharness.core import tree
from rlharness.core.environment import Environment, EnvironmentConfig, Task
from rlharness.core.errors import InputError
from rlharness.core.shapes import expect_shape
from rlharness.core.spaces import Layout, Space
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch, Tree


class TensorEnvironment(Environment):
    """Subclasses give `start`, `advance` and `sense`. Time limits, restarts and saving are done here.

    `start` and `advance` get the same [batch, noise_size] noise, so they must use separate columns.
    """

    observation_space: Space
    action_space: Space
    time_limit: ClassVar[int | None] = None

    state: Tensor
    elapsed: Tensor
    running: Tensor
    restart: Tensor

    def __init__(self, config: EnvironmentConfig, streams: Streams) -> None:
        super().__init__(config, streams)
        rows, limit = config.num_envs, config.max_episode_steps or self.time_limit
        for name in ("observation_space", "action_space"):
            if not hasattr(self, name):
                raise InputError(f"{type(self).__name__} must define {name}.")
        self.action_spaces = Layout(self.action_space, "action").tree
        self.task = Task(
            type(self).__name__,
            self.observation_space,
            self.action_space,
            rows,
            limit,
            mask_actions=config.mask_actions,
        )
        self.register_buffer("state", self.start(torch.zeros(rows, self.noise_size)).contiguous())
        self.register_buffer("elapsed", torch.zeros(rows, dtype=torch.int64))
        self.register_buffer("running", torch.ones(rows, dtype=torch.bool))
        self.register_buffer("restart", torch.tensor(True))

    @abstractmethod
    def start(self, noise: Tensor) -> Tensor:
        """The [batch, ...] state at the start of an episode."""

    @abstractmethod
    def advance(self, state: Tensor, action: Tree, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the [batch] reward, and whether the episode has terminated."""

    def sense(self, state: Tensor) -> Tree:
        """The observation of a state."""
        return state

    def reset(self, noise: Tensor, restart: bool) -> None:
        self.state.copy_(self.start(noise))
        self.elapsed.zero_()
        self.running.fill_(True)
        self.restart.fill_(restart)

    def observe(self) -> Batch:
        return {"obs": self.sense(self.state.clone()), "is_first": self.elapsed == 0}

    def step(self, action: Tree, noise: Tensor) -> Batch:
        valid, elapsed, limit = self.running.clone(), self.elapsed + 1, self.task.time_limit
        tree.apply(
            lambda it, leaf: expect_shape(valid.shape + it.shape, action=leaf), self.action_spaces, action
        )
        state, reward, terminated = self.advance(self.state.clone(), action, noise)
        expect_shape(valid.shape, reward=reward, terminated=terminated)
        expect_shape(self.state.shape, state=state)
        truncated = elapsed >= limit if limit else torch.zeros_like(terminated)
        done = terminated | truncated
        # A waiting row plays on unseen, which keeps its numbers in range.
        self.state.copy_(tree.where(done, self.start(noise), state))
        self.elapsed.copy_(torch.where(done, 0, elapsed))
        self.running.copy_(valid & (self.restart | ~done))
        return {
            "next_obs": self.sense(state),
            "reward": torch.where(valid, reward.float(), 0.0),
            "terminated": terminated & valid,
            "truncated": truncated & valid,
            "valid": valid,
        }
