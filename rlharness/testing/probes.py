"""Tiny tasks in which one mistake of an algorithm leads to the wrong action.

An episode starts in one of two states, each with a right and a wrong move. Only the greedy action is judged,
so the probes need to know nothing of an algorithm's critics.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple
from unittest import SkipTest

import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.config.schema import Config
from rlharness.core.agent import blank_inputs
from rlharness.core.algorithm import Episodes
from rlharness.core.environment import EnvironmentConfig
from rlharness.core.errors import InputError
from rlharness.core.hooks import HARNESS, Choice, Entry, Plugin
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.environments.tensor import TensorEnvironment
from rlharness.testing.subject import Sections, Subject, expect, live, train
from rlharness.training.trainer import Trainer

STATES = FIRST, SECOND, FAR, GOAL, END = range(5)
STEPS, ITERATIONS = 20_000, 40  # a try goes on until it has had both
ROWS = 32
SEEDS = 2
LEAST_LR = 0.005
QUICK: Sections = {
    "algo": {"gamma": 0.5, "rollout_steps": 4, "minibatch_size": 64, "epochs": 2, "batch_size": 64}
    | {"train_every": 32, "learning_starts": 512, "buffer_size": STEPS, "target_every": 1, "tau": 0.2}
    | {"temperature": 0.02},
    "agent": {"hidden": [32], "normalize_obs": False},
    "backend": {"compile": False},
}


class Move(NamedTuple):
    reward: float
    to: int
    terminates: bool = False
    truncates: bool = False


class Fork(NamedTuple):
    right: Move
    wrong: Move


class Probe(NamedTuple):
    first: Fork
    second: Fork
    advice: str
    needs_gamma: bool = False
    needs_critic: bool = False


def cash(reward: float) -> Move:
    return Move(reward, END, terminates=True)


# The goal pays 1. So it is worth at least 0.5 from one step away, and with gamma 0.5, 0.25 from two.
ONWARD = {FAR: Move(0, GOAL), GOAL: cash(1), END: cash(0)}
PAID = Fork(cash(1), cash(0))
DELAYED = Fork(Move(0, GOAL), cash(0.2))
PROBES = {
    "reward": Probe(
        PAID, PAID, "the action that pays more. Check the sign of the loss, and the shapes in it."
    ),
    "delay": Probe(
        DELAYED,
        DELAYED,
        "a large reward one step later to a small one now. Check that later rewards reach the target.",
    ),
    "discount": Probe(
        Fork(cash(0.6), Move(0, FAR)),
        DELAYED,
        "0.6 now to 1 two steps later, with gamma 0.5. Check that each step of delay is discounted.",
        needs_gamma=True,
    ),
    "termination": Probe(
        Fork(cash(0.2), Move(0, GOAL, terminates=True)),
        DELAYED,
        "a small reward to ending in sight of a large one. Where terminated is true, next_obs is worth 0.",
        needs_critic=True,
    ),
    "truncation": Probe(
        Fork(Move(0, GOAL, truncates=True), cash(0.2)),
        DELAYED,
        "being cut off just before a large reward to a small one. Where only truncated is true, the target "
        "must go on with the value of next_obs.",
        needs_critic=True,
    ),
}


def environment_of(probe: Probe, is_box: bool, rows: int) -> Choice:
    """The right action is the high one in the first state, and the low one in the second."""
    moves = [probe.first[::-1], probe.second, *((move, move) for move in ONWARD.values())]

    class Forks(TensorEnvironment):
        observation_space = spaces.Box(0.0, 1.0, (len(STATES),))
        action_space = spaces.Box(-1.0, 1.0, (1,)) if is_box else spaces.Discrete(2)
        time_limit, noise_size = len(STATES), 2
        table: Tensor

        def __init__(self, config: EnvironmentConfig, streams: Streams) -> None:
            super().__init__(config, streams)
            self.register_buffer("table", torch.tensor(moves))

        def start(self, noise: Tensor) -> Tensor:
            return (noise[:, 0] < 0.5).long()

        def sense(self, state: Tensor) -> Tensor:
            return torch.eye(len(STATES), device=state.device)[state]

        def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            # A Box action is the chance of the high move, so that a critic has a slope to climb.
            is_high = (action[:, 0] > 2 * noise[:, 1] - 1).long() if is_box else action
            reward, to, terminates, truncates = self.table[state, is_high].unbind(1)
            self.is_cut = truncates > 0
            return to.long(), reward, (terminates > 0) | self.is_cut

        def step(self, action: Tensor, noise: Tensor) -> Batch:
            outcome = super().step(action, noise)
            ended = outcome["terminated"]
            return outcome | {"terminated": ended & ~self.is_cut, "truncated": ended & self.is_cut}

    entry = Entry("env", Plugin("probe", EnvironmentConfig, Forks), HARNESS, "")
    return Choice(entry, EnvironmentConfig(num_envs=rows))


def solve(probe: Probe, subject: Subject) -> None:
    options = vars(subject.config.algo.options)
    rate = {"lr": max(options["lr"], LEAST_LR)} if isinstance(options.get("lr"), float) else {}
    config = subject.adapted(subject.adapted(subject.config, QUICK), {"algo": rate})
    if probe.needs_gamma and getattr(config.algo.options, "gamma", None) != 0.5:
        raise SkipTest("it needs algo.gamma=0.5")
    plan = config.algo.cls.plan(config.algo.options)
    if probe.needs_critic and isinstance(plan, Episodes):
        raise SkipTest("it learns from whole episodes")
    rows = ROWS if isinstance(plan, Episodes) else math.ceil(4 * ROWS / max(4, plan.steps or 0))
    is_taken = False
    for actions in ("Discrete", "Box"):
        env = environment_of(probe, actions == "Box", rows)
        with suppress(InputError):
            tries = starting_wrong(replace(config, env=env).with_run(schedule_steps=STEPS))
            expect(
                any(map(learns, islice(tries, SEEDS))),
                f"with {actions} actions it does not learn to prefer {probe.advice} If it is only slow, "
                "raise algo.lr.",
            )
            is_taken = True
    if not is_taken:
        raise SkipTest("it takes neither of the probes' action spaces")


def starting_wrong(config: Config) -> Iterator[Config]:
    """With the seeds whose first weights do not happen to be right."""
    for seed in range(config.run.seed, config.run.seed + 20):
        with live(config.with_run(seed=seed)) as trainer:
            is_right = acts_right(trainer)
        if not is_right:
            yield config.with_run(seed=seed)


def learns(config: Config) -> bool:
    """A wrong algorithm may be right in passing, so it must stay right for as long again."""
    with live(config) as trainer:
        is_right, last_wrong = False, 0
        while is_right or trainer.steps < STEPS or trainer.iteration < ITERATIONS:
            train(trainer, 1)
            if not (is_right := acts_right(trainer)):
                last_wrong = trainer.steps
            if trainer.steps > 2 * last_wrong + STEPS / 5:
                return True
    return False


def acts_right(trainer: Trainer) -> bool:
    agent, device = trainer.learners[0].algorithm.agent.eval(), trainer.backend.device
    _, is_first, info = blank_inputs(agent.task, device)
    with torch.no_grad():
        obs = torch.eye(len(STATES), device=device)[[FIRST, SECOND]]
        params, _ = agent(obs, agent.initial_state(is_first, info), is_first, info)
        return (agent.head.to_env(agent.head.mode(params)).flatten() > 0).tolist() == [True, False]
