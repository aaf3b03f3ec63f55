"""All of a run's actors, as the learner sees them: one wide batch, wherever its parts are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from rlharness.config.schema import Config
from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend
from rlharness.core.deployment import Deployment
from rlharness.core.errors import RunError
from rlharness.core.tree import Batch
from rlharness.training.actors.crew import Order, shares_of
from rlharness.training.actors.mirror import News, Original
from rlharness.training.actors.sites import Away, Here
from rlharness.training.actors.wire import pack, unpack


class Actors:
    """They take the learner's weights whenever they begin episodes or set off to collect."""

    def __init__(self, config: Config, backend: Backend, deployment: Deployment) -> None:
        self.shares = shares_of(config)
        self.site = Away(config, backend, deployment) if config.worker_count else Here(config, backend)
        self.tasks = [replace(task, num_envs=task.seats * config.pool_size) for task in self.site.tasks]
        self.algorithms: Sequence[Algorithm] = ()
        self.originals: list[Original] = []  # only while the actors have copies
        self.follows = True  # if not, they keep the weights of the last `push`

    def hire(self, algorithms: Sequence[Algorithm], originals: Sequence[Original] = ()) -> None:
        """The `originals` of earlier actors know what has changed since the algorithms were built."""
        self.algorithms = algorithms
        if self.site.has_copies:
            self.originals = list(originals or map(Original, algorithms))
        self.site.hire(algorithms)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """A method of every `Crew`."""
        self.site.send(method, *arguments)
        return self.site.receive()

    def news(self) -> list[News] | None:
        return [it.news() for it in self.originals] if self.follows and self.site.has_copies else None

    def push(self) -> None:
        """From now on they act with the weights as they are now."""
        self.follows = False
        if not self.site.has_copies:
            self.call("detach")
            self.originals = list(map(Original, self.algorithms))
        self.call("take", unpack(pack([original.news() for original in self.originals])))

    def begin(self, iteration: int, restart: bool, info: Batch | None) -> None:
        self.call("begin", self.news(), iteration, restart, info)

    def set_off(self, order: Order) -> None:
        self.site.send("collect", self.news(), order)

    def gather(self) -> list[Batch]:
        """The rollout of each policy."""
        return [side_by_side(rollouts) for rollouts in zip(*self.site.receive(), strict=True)]

    def collect(self, order: Order) -> list[Batch]:
        self.set_off(order)
        return self.gather()

    def state_dict(self) -> list[dict[str, Any]]:
        return self.call("save")

    def load_state_dict(self, states: Sequence[dict[str, Any]]) -> None:
        if len(states) != len(self.shares):
            raise RunError(f"the checkpoint has {len(states)} actors, but the config has {len(self.shares)}.")
        self.site.deal("load", states)
        self.site.receive()

    def close(self) -> None:
        self.site.close()


def side_by_side(rollouts: Sequence[Batch]) -> Batch:
    if len(rollouts) == 1:
        return rollouts[0]
    steps = max(len(rollout["valid"]) for rollout in rollouts)
    return tree.join(
        [lengthened(rollout, steps) for rollout in rollouts], lambda leaves: torch.cat(leaves, 1)
    )


def lengthened(rollout: Batch, steps: int) -> Batch:
    """Whole episodes end sooner for some actors. Their rows then wait, as any row does."""
    if (own := len(rollout["valid"])) == steps:
        return rollout
    longer = tree.gather(rollout, torch.arange(steps, device=rollout["valid"].device).clamp(max=own - 1))
    for key in longer.keys() & {"valid", "terminated", "truncated", "reward", "score", "life_lost"}:
        longer[key][own:] = 0
    return longer
