"""Collection: a fixed batch of environments, and the policy that plays in them."""

from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeVar

import torch
from torch import nn

from rlharness.core.backend import Backend, repeat_eagerly
from rlharness.core.environment import Environment, HostEnvironment, Task
from rlharness.core.shapes import expect_shape
from rlharness.core.tree import Batch
from rlharness.training.actors.player import Habits
from rlharness.training.inspector import Inspector

CHUNK = 16  # steps between two looks at whether all episodes have ended


class Plays(Protocol):
    inspector: Inspector

    def noise(self, shape: tuple[int, int], generator: torch.Generator, habits: Habits) -> Batch: ...

    def act(self, seen: Batch) -> Batch: ...

    def review(self, rollout: Batch) -> None: ...


Player = TypeVar("Player", bound=Plays)


class Actor(nn.Module, Generic[Player]):
    def __init__(self, env: Environment, player: Player, backend: Backend) -> None:
        super().__init__()
        self.env, self.player, self.backend, self.inspector = env, player, backend, player.inspector
        self.tasks = env.tasks
        # The backend gets as much as it could compile: whole stretches of steps, or else the policy.
        self.act = player.act if env.compiles else backend.once(player.act)
        self.play = backend.repeat(self.step) if env.compiles else repeat_eagerly(self.step)
        if isinstance(env, HostEnvironment):
            act = backend.interleave(player.act, "env_action")
            self.play = lambda noise: env.play(len(noise["env"]), act, noise["policy"])

    def step(self, noise: Batch) -> Batch:
        seen = self.env.observe()
        choice = self.act({**seen, "noise": noise["policy"]})
        self.inspector.step(outcome := self.env.step(choice["env_action"], noise["env"]))
        return {**seen, **choice, **outcome}

    def reset(self, generator: torch.Generator, restart: bool) -> None:
        self.env.reset(self.env.noise((self.env.task.num_envs,), generator), restart)

    def collect(self, steps: int, generator: torch.Generator, habits: Habits | None = None) -> list[Batch]:
        """A [steps, num_envs] rollout for each policy."""
        shape = steps, self.env.task.num_envs
        policy_noise = self.player.noise(shape, generator, habits or Habits())
        with torch.no_grad(), self.backend.undisturbed():
            rollout = self.play({"policy": policy_noise, "env": self.env.noise(shape, generator)})
        flat = ("reward", "terminated", "truncated", "valid", "is_first")
        for task, part in zip(self.tasks, parts := by_policy(rollout, self.tasks), strict=True):
            expect_shape((steps, task.num_envs), **{name: part[name] for name in flat})
        self.player.review(rollout)
        return parts

    def finish_episodes(self, limit: int, generator: torch.Generator) -> Iterator[list[Batch]]:
        """Short rollouts until every row's episode has ended, or for `limit` steps. Needs `restart` off."""
        for taken in range(0, limit, CHUNK):
            rollouts = self.collect(min(CHUNK, limit - taken), generator)
            yield rollouts
            if not any(map(goes_on, rollouts)):
                return


def by_policy(values: Batch, tasks: Sequence[Task]) -> list[Batch]:
    """What an environment or a `Team` gave, taken apart."""
    if len(tasks) == 1:
        return [values]
    return [{key: each[task.policy] for key, each in values.items() if task.policy in each} for task in tasks]


def goes_on(rollout: Batch) -> bool:
    """Whether any row has more steps to come. In a game, a player may be about to join."""
    running = rollout["valid"] & ~rollout["terminated"] & ~rollout["truncated"]
    return bool(rollout.get("game_goes_on", running)[-1].any())
