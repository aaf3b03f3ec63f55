"""One iteration: collect, prepare, learn, record."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from rlharness.core import tree
from rlharness.core.algorithm import Algorithm, Episodes, Plan, Replay, Rollouts
from rlharness.core.backend import Backend
from rlharness.core.environment import Environment, Task
from rlharness.core.errors import InputError, RunError
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.replay.memory import ReplayMemory
from rlharness.runs.fingerprints import Fingerprinter, array
from rlharness.training.actor import Actor
from rlharness.training.inspector import Inspector
from rlharness.training.minibatches import minibatches
from rlharness.training.player import Habits, Player
from rlharness.training.scoreboard import Scoreboard

AGENT_INPUTS = ("obs", "is_first", "state", "info", "action_mask", "valid")
RECORDED = ("obs", "env_action", "next_obs", "reward", "score", "terminated", "truncated", "valid")


class Trainer(nn.Module):
    """Holds the whole state of a run, so that a checkpoint is a capture of this module."""

    def __init__(
        self,
        algorithm: Algorithm,
        env: Environment,
        backend: Backend,
        streams: Streams,
        schedule_steps: int,
        inspector: Inspector,
    ) -> None:
        super().__init__()
        task = env.task
        self.algorithm = algorithm
        self.actor = Actor(env, Player(algorithm, task.num_envs, backend.device, inspector), backend)
        self.scoreboard = Scoreboard(task.num_envs)
        self.fingerprinter = Fingerprinter()
        self.iteration = self.steps = 0
        self.has_learned = False

        self.backend, self.streams, self.schedule_steps = backend, streams, schedule_steps
        self.inspector, self.layout = inspector, Layout(task.observation_space, "the environment's obs")
        inspector.attach(algorithm.agent)
        self.plan = algorithm.plan(algorithm.config)
        self.episodic = isinstance(self.plan, Episodes)
        self.max_steps = rollout_length(self.plan, task, type(algorithm).__name__)
        self.replay = (
            ReplayMemory(self.plan, algorithm.agent, backend) if isinstance(self.plan, Replay) else None
        )
        # Whole episodes differ in length, and a build has one shape. For replay there is little to prepare.
        self.prepare = (
            backend.once(algorithm.prepare) if isinstance(self.plan, Rollouts) else algorithm.prepare
        )
        self.learn = backend.repeat(algorithm.learn)
        self.begin_episodes()

    def begin_episodes(self, info: Batch | None = None) -> None:
        """Drop the episodes that are under way, if any, and start new ones. `info` is for all from now on."""
        if info is not None:
            env = self.actor.env
            player = Player(self.algorithm, env.task.num_envs, self.backend.device, self.inspector, info)
            self.actor = Actor(env, player, self.backend)
        self.actor.reset(self.draw("start"), restart=not self.episodic)
        self.scoreboard.running[:] = 0

    def iterate(self) -> dict[str, Any]:
        """Returns the iteration's metrics."""
        rollout = self.collect()
        seen = tree.apply(array, picked(rollout, RECORDED))  # NumPy is quicker on small data
        expect_finite({name: seen[name] for name in ("obs", "next_obs", "reward")}, "the environment's")
        obs = self.layout.ordered(seen["obs"])
        self.layout.expect_encodable(obs if seen["valid"].all() else [it[seen["valid"]] for it in obs])
        learned = self.update(rollout)
        expect_finite(learned, "the algorithm's")

        self.fingerprinter.add(seen)
        self.iteration += 1
        self.steps += int(seen["valid"].sum())
        episodes = self.scoreboard.add(seen)
        metrics: dict[str, float] = {
            "step": self.steps,
            "iteration": self.iteration,
            "episodes": len(episodes),
        }
        if len(episodes):
            metrics["episode_return"], metrics["episode_length"] = episodes.mean(0).tolist()
        return metrics | learned

    def collect(self) -> Batch:
        generator = self.draw("collect")
        for part in (self.algorithm, *(self.replay.each() if self.replay else ())):
            part.schedule(min(1.0, self.steps / self.schedule_steps))
        self.algorithm.eval()
        if isinstance(plan := self.plan, Replay):
            uniform = self.steps < plan.learning_starts if plan.random_start else None
            return self.actor.collect(self.max_steps, generator, Habits(plan.hold_noise, uniform))
        if not self.episodic:
            return self.actor.collect(self.max_steps, generator)
        rollout = tree.join(list(self.actor.finish_episodes(self.max_steps, generator)), torch.cat)
        self.actor.reset(generator, restart=False)
        return rollout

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
        due = plan.updates_by(self.steps + int(data["valid"].sum())) - plan.updates_by(self.steps)
        return self.replay.groups(due, generator)

    def with_noise(self, batch: Batch, generator: torch.Generator) -> Batch:
        return batch | {"noise": self.algorithm.learning_noise(batch["valid"].shape, generator)}

    def metrics_of(self, batch: Batch, results: Batch) -> Batch:
        return self.replay.hear(batch, results) if self.replay else results

    def update(self, rollout: Batch) -> dict[str, float]:
        generator = self.draw("learn")
        groups = self.groups(self.take_in(rollout, generator), generator)
        self.algorithm.train()
        each = [self.metrics_of(group, self.learn(self.with_noise(group, generator))) for group in groups]
        metrics = tree.join(each, torch.cat) if each else {}
        self.has_learned |= bool(each)
        self.inspector.learned(metrics, self.algorithm)
        # Only now, so that learning saw observations just as the collecting policy did.
        with torch.no_grad():
            self.algorithm.agent.update_normalizers(rollout)
        return {name: float(values.detach().float().mean()) for name, values in tree.named(metrics).items()}

    def draw(self, purpose: str) -> torch.Generator:
        """This iteration's stream for a purpose. The global generators are set to one of their own."""
        self.streams.seed_globals(purpose, self.iteration)
        return self.streams.generator(purpose, self.iteration, device=self.backend.device)

    def fingerprints(self) -> dict[str, Any]:
        return {"step": self.steps, "iteration": self.iteration} | self.fingerprinter.parts(self.algorithm)

    def close(self) -> None:
        self.actor.env.close()


def rollout_length(plan: Plan, task: Task, algo: str) -> int:
    """The most steps that an iteration takes in each environment."""
    if isinstance(plan, Replay):
        return plan.rollout_steps(task.num_envs)
    if isinstance(plan, Rollouts):
        return plan.steps
    if not task.time_limit:
        raise InputError(
            f"{algo} learns from whole episodes, but {task.name} has no time limit. "
            "Set one, as in env.max_episode_steps=500."
        )
    return task.time_limit


def picked(rollout: Batch, names: tuple[str, ...]) -> Batch:
    return {name: rollout[name] for name in names if name in rollout}


def expect_finite(values: Batch, whose: str) -> None:
    for name, value in tree.named(values).items():
        if not np.isfinite(value).all():
            raise RunError(f"{whose} {name} is NaN or infinite.")
