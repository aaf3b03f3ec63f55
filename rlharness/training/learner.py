"""One policy's half of an iteration: prepare a rollout, and learn from it."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Episodes, Replay, Rollouts
from rlharness.core.backend import Backend
from rlharness.core.environment import Task
from rlharness.core.errors import InputError, RunError
from rlharness.core.modules import set_mode
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.replay.memory import ReplayMemory
from rlharness.runs.fingerprints import array
from rlharness.training.inspector import Inspector
from rlharness.training.minibatches import minibatches
from rlharness.training.scoreboard import Scoreboard

AGENT_INPUTS = ("obs", "is_first", "state", "info", "action_mask", "valid")
RECORDED = ("obs", "env_action", "next_obs", "reward", "score", "terminated", "truncated", "valid")


class Normalizers(nn.Module):
    """An agent's `update_normalizers`, as a step."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def update(self, rollout: Batch) -> Batch:
        with torch.no_grad():
            self.agent.update_normalizers(rollout)
        return {}


class Learner(nn.Module):
    def __init__(
        self, algorithm: Algorithm, backend: Backend, streams: Streams, inspector: Inspector
    ) -> None:
        super().__init__()
        self.task = task = algorithm.agent.task
        self.algorithm, self.scoreboard = algorithm, Scoreboard(task.num_envs)
        self.steps, self.has_learned = 0, False

        self.backend, self.streams = backend, streams
        self.inspector, self.layout = inspector, Layout(task.observation_space, "the environment's obs")
        inspector.attach(algorithm.agent)
        self.plan = plan = algorithm.plan(algorithm.config)
        self.expect_episodes_of(task)
        self.replay = ReplayMemory(plan, algorithm.agent, backend) if isinstance(plan, Replay) else None
        # Whole episodes differ in length, and a build has one shape. For replay there is little to prepare.
        once = backend.once if isinstance(plan, Rollouts) else lambda step: step
        self.prepare, self.normalize = once(algorithm.prepare), once(Normalizers(algorithm.agent).update)
        self.learn = backend.repeat(algorithm.learn)

    def expect_episodes_of(self, task: Task) -> None:
        """Sets `max_steps`: the most that an iteration takes in each environment."""
        if not isinstance(plan := self.plan, Episodes):
            self.max_steps = (
                plan.rollout_steps(self.task.num_envs) if isinstance(plan, Replay) else plan.steps
            )
        elif task.time_limit:
            self.max_steps = task.time_limit
        else:
            raise InputError(
                f"{type(self.algorithm).__name__} learns from whole episodes, but {task.name} has no time "
                "limit. Set one, as in env.max_episode_steps=500."
            )

    def schedule(self, progress: float) -> None:
        for part in (self.algorithm, *(self.replay.each() if self.replay else ())):
            part.schedule(progress)

    def checked(self, rollout: Batch) -> Batch:
        """What the environment did, as arrays: NumPy is quicker on small data."""
        seen = tree.apply(array, picked(rollout, RECORDED))
        whose = f"for the policy {self.task.policy}, the game's" if self.task.policy else "the environment's"
        expect_finite(picked(seen, ("obs", "next_obs", "reward")), whose)
        obs = self.layout.ordered(seen["obs"])
        self.layout.expect_encodable(obs if seen["valid"].all() else [it[seen["valid"]] for it in obs])
        return seen

    def take_in(self, rollout: Batch, generator: torch.Generator) -> Batch:
        """The rollout with all that `learn` needs. Any buffers get it too."""
        if "life_lost" in rollout:
            rollout = rollout | {"terminated": rollout["terminated"] | rollout["life_lost"]}
        with torch.no_grad():
            self.inspector.prepared(prepared := self.prepare(rollout), rollout["valid"].shape)
        if self.replay:
            self.replay.add(rollout, prepared, generator)
        return picked(rollout, AGENT_INPUTS) | prepared

    def groups(self, data: Batch, generator: torch.Generator) -> Iterator[Batch]:
        """An iteration's batches, several at a time."""
        if not isinstance(plan := self.plan, Replay):
            return minibatches(data, plan, self.max_steps, self.algorithm.agent.span, generator)
        assert self.replay
        due = plan.updates_by(self.steps + count(data["valid"])) - plan.updates_by(self.steps)
        return self.replay.groups(due, generator)

    def with_noise(self, batch: Batch, generator: torch.Generator) -> Batch:
        return batch | {"noise": self.algorithm.learning_noise(batch["valid"].shape, generator)}

    def metrics_of(self, batch: Batch, results: Batch) -> Batch:
        return self.replay.hear(batch, results) if self.replay else results

    def update(self, rollout: Batch, iteration: int) -> dict[str, float]:
        """Returns the means of the algorithm's metrics."""
        generator = self.streams.draw("learn", iteration, device=self.backend.device)
        if self.algorithm.training:
            set_mode(self.algorithm, False)
        groups = self.groups(self.take_in(rollout, generator), generator)
        set_mode(self.algorithm, True)
        each = [self.metrics_of(group, self.learn(self.with_noise(group, generator))) for group in groups]
        metrics = tree.concatenate(each) if each else {}
        self.has_learned |= bool(each)
        self.inspector.learned(metrics, self.algorithm)
        # Only now, so that learning saw observations just as the collecting policy did.
        self.normalize(rollout)
        self.steps += count(rollout["valid"])
        means = {name: mean(array(values)) for name, values in tree.named(metrics).items()}
        expect_finite(means, "the algorithm's")
        return means


def picked(rollout: Batch, names: tuple[str, ...]) -> Batch:
    return {name: rollout[name] for name in names if name in rollout}


def count(flags: Tensor) -> int:
    return int(np.count_nonzero(array(flags)))


def mean(values: np.ndarray) -> float:
    return float(np.add.reduce(values, None, np.float64) / values.size)


def expect_finite(values: Batch, whose: str) -> None:
    for name, value in tree.named(values).items():
        if not (math.isfinite(value) if isinstance(value, float) else np.isfinite(value).all()):
            raise RunError(f"{whose} {name} is NaN or infinite.")
