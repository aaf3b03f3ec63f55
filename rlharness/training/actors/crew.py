"""The actors that one process hosts. An actor's bits depend on its number, and not on its crew."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlharness.config.schema import Config
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend
from rlharness.core.environment import Environment, Task
from rlharness.core.modules import copied, set_mode
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.core.workers import even_spans
from rlharness.runs import state
from rlharness.training.actors.actor import Actor
from rlharness.training.actors.mirror import Mirror, News
from rlharness.training.actors.player import Habits, Player
from rlharness.training.actors.team import team_of
from rlharness.training.components import build_environment, build_inspector


class Order(NamedTuple):
    iteration: int
    steps: int  # in each environment; of whole episodes, the most
    episodic: bool
    habits: Habits


def shares_of(config: Config) -> list[range]:
    """The environments of each actor, by their place in the pool."""
    return even_spans(config.pool_size, config.run.actors)


class Post:
    """One actor, with its streams and its share of the environments."""

    def __init__(self, config: Config, backend: Backend, number: int, share: range) -> None:
        self.config, self.backend, self.number, self.share = config, backend, number, share
        self.streams = Streams(config.run.seed, "actor", number)
        self.env = self.new_environment()
        self.players: list[Player] = []
        self.info: Batch = {}

    def new_environment(self) -> Environment:
        choice = self.config.with_options("env", num_envs=len(self.share)).env
        return build_environment(choice, self.streams).to(self.backend.device)

    def seat(self, algorithms: Sequence[Algorithm]) -> None:
        tasks, device = self.env.tasks, self.backend.device
        self.players = [
            Player(
                it, task.num_envs, device, build_inspector(self.config, task, self.backend), self.given(task)
            )
            for it, task in zip(algorithms, tasks, strict=True)
        ]
        self.actor = Actor(self.env, team_of(tasks, self.players), self.backend)

    def given(self, task: Task) -> Batch:
        """Its settings for exploration, and its rows of the `info` that was given for the whole pool."""
        settings = {key: getattr(self.config.run.actor, key) for key in ("epsilon", "greedy")}
        own = {
            key: torch.full((task.num_envs,), it[self.number % len(it)]) for key, it in settings.items() if it
        }
        rows = slice(self.share.start * task.seats, self.share.stop * task.seats)
        return own | {key: values[rows] for key, values in self.info.items()}

    def draw(self, purpose: str, iteration: int) -> torch.Generator:
        return self.streams.draw(purpose, iteration, device=self.backend.device)

    def collect(self, order: Order) -> list[Batch]:
        generator = self.draw("collect", order.iteration)
        if not order.episodic:
            return self.actor.collect(order.steps, generator, order.habits)
        stretches = list(self.actor.finish_episodes(order.steps, generator))
        self.actor.reset(generator, restart=False)
        return [tree.join(own, torch.cat) for own in zip(*stretches, strict=True)]

    def memory(self) -> list[Batch]:
        return [player.kept() for player in self.players]

    def remember(self, memory: Sequence[Batch]) -> None:
        for kept, saved in zip(self.memory(), memory, strict=True):
            tree.apply(Tensor.copy_, kept, saved)

    def load(self, saved: dict[str, Any]) -> None:
        self.remember(saved["memory"])
        state.adopt(self.env, saved["env"])


class Crew:
    """Its public methods are what a learner can ask of a worker. A list that one returns is by actor."""

    def __init__(self, config: Config, backend: Backend, numbers: range) -> None:
        self.algorithms: Sequence[Algorithm] = ()
        self.mirrors: list[Mirror] = []  # none while the algorithms are the learner's own
        self.posts: list[Post] = []
        try:
            shares = shares_of(config)
            self.posts.extend(Post(config, backend, number, shares[number]) for number in numbers)
        except BaseException:
            self.close()
            raise

    def detach(self) -> None:
        """Act with copies of the algorithms from now on."""
        self.algorithms = list(map(copied, self.algorithms))
        for post in self.posts:
            memory = post.memory()
            post.seat(self.algorithms)
            post.remember(memory)
        self.mirror()

    def mirror(self) -> None:
        self.mirrors = list(map(Mirror, self.algorithms))

    def take(self, news: Sequence[News] | None) -> None:
        for mirror, own in zip(self.mirrors, news, strict=True) if news else ():
            mirror.take(own)

    def begin(self, news: Sequence[News] | None, iteration: int, restart: bool, info: Batch | None) -> None:
        self.take(news)
        for post in self.posts:
            if info is not None:
                post.info = info
                post.seat(self.algorithms)
            post.actor.reset(post.draw("start", iteration), restart)

    def collect(self, news: Sequence[News] | None, order: Order) -> list[list[Batch]]:
        self.take(news)
        for algorithm in self.algorithms:
            set_mode(algorithm, False)
        rollouts = [post.collect(order) for post in self.posts]
        for mirror in self.mirrors:
            mirror.expect_unchanged()
        return rollouts

    def save(self) -> list[dict[str, Any]]:
        return [{"env": state.capture(post.env), "memory": post.memory()} for post in self.posts]

    def load(self, states: Sequence[dict[str, Any]]) -> None:
        with ExitStack() as stack:  # all are loaded, even if an environment fails to replay
            for post, saved in reversed(list(zip(self.posts, states, strict=True))):
                stack.callback(post.load, saved)

    def try_replay(self) -> None:
        """Raises ReplayError unless new environments can be given the states of the live ones."""
        for post in self.posts:
            with closing(post.new_environment()) as env:
                state.restore(env, state.capture(post.env))

    def close(self) -> None:
        for post in self.posts:
            post.env.close()
