"""A batch of environments behind Gymnasium's vector interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from rlharness.core import masks
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import InputError
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams, preserved_globals
from rlharness.core.tree import Tree


class Vector(VectorEnv[Any, Any, Any]):
    """An episode that ends is followed by the next within the same step. It is built at the first `reset`."""

    def __init__(self, build: Callable[[Streams], Environment], streams: Streams, task: Task) -> None:
        self.build, self.streams, self.num_envs = build, streams, task.num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space, self.single_action_space = task.observation_space, task.action_space
        self.observation_space = batch_space(task.observation_space, task.num_envs)
        self.action_space = batch_space(task.action_space, task.num_envs)
        self.obs, self.actions = Layout(task.observation_space), Layout(task.action_space, "action")
        self.batch: Environment | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise InputError("reset takes no options. Set up the environment with env.kwargs.")
        with preserved_globals():
            if self.batch is None or seed is not None:
                self.close_extras()
                streams = self.streams if seed is None else Streams(int(seed), *self.streams.path[1:])
                self.batch, self.generator, self.closed = (
                    self.build(streams),
                    streams.generator("noise"),
                    False,
                )
            self.batch.reset(self.noise(self.batch), restart=True)
        return self.observe(self.batch)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self.batch is None:
            raise InputError("call reset before step.")
        arrays = self.actions.arrays(actions, (self.num_envs,))
        self.actions.expect_encodable(arrays)
        action = self.actions.tensors(arrays)
        with preserved_globals():
            outcome = self.batch.step(action, self.noise(self.batch))
        reward, terminated, truncated = (
            outcome[key].numpy().copy() for key in ("reward", "terminated", "truncated")
        )
        obs, info = self.observe(self.batch)
        info |= {key: outcome[key].numpy().copy() for key in ("score", "life_lost") if key in outcome}
        if (done := terminated | truncated).any():
            lasts = iterate(self.observation_space, self.arrays(outcome["next_obs"]))
            final = np.fromiter(
                (last if ends else None for last, ends in zip(lasts, done, strict=True)), object
            )
            info |= {"final_obs": final, "_final_obs": done}
        return obs, reward, terminated, truncated, info

    def noise(self, batch: Environment) -> torch.Tensor:
        return batch.noise((self.num_envs,), self.generator)

    def observe(self, batch: Environment) -> tuple[Any, dict[str, Any]]:
        seen = batch.observe()
        info = seen.get("info", {}) | {key: seen[key] for key in seen.keys() & {masks.KEY}}
        return self.arrays(seen["obs"]), {key: value.numpy().copy() for key, value in info.items()}

    def arrays(self, obs: Tree) -> Any:
        leaves = zip(self.obs.ordered(obs), self.obs.leaves, strict=True)
        return self.obs.nest([tensor.numpy().astype(leaf.space.dtype) for tensor, leaf in leaves])

    def close_extras(self, **kwargs: Any) -> None:
        if self.batch is not None:
            self.batch.close()
            self.batch = None
