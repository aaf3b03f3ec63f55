"""Deep Q-learning (Mnih et al., 2015), with double Q-learning and a dueling head as options."""

from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from rlharness.algorithms.replay_options import ReplayConfig
from rlharness.blocks import Adam, ChoiceValues, QValues, Target, anneal, discrete_actions
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Replay
from rlharness.core.environment import Task
from rlharness.core.options import changed, option
from rlharness.core.part import Part
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class DQNConfig(ReplayConfig):
    buffer_size: int = changed(ReplayConfig, "buffer_size", 100_000)
    batch_size: int = changed(ReplayConfig, "batch_size", 64)
    train_every: float = changed(ReplayConfig, "train_every", 4.0)
    double: bool = option(True, help="The learning network picks the next action, and the target values it.")
    dueling: bool = option(False, help="Learn the value of a state apart from the advantages of its actions.")
    target_every: int = option(100, at_least=1, help="Gradient steps between moves of the target network.")
    tau: float = option(1.0, above=0, at_most=1, help="Share of the way that the target network moves.")
    epsilon_start: float = option(1.0, at_least=0, at_most=1, help="First share of random actions.")
    epsilon_end: float = option(0.05, at_least=0, at_most=1, help="Last share of random actions.")
    epsilon_share: float = option(0.2, above=0, at_most=1, help="Share of schedule_steps in which it falls.")
    max_grad_norm: float | None = option(10.0, above=0, help="Clip the gradient to this norm.")


class DQN(Algorithm):
    """Deep Q-learning, for Discrete actions."""

    compiles = True
    agent_defaults = Algorithm.agent_defaults | {"activation": "relu"}
    updates: Tensor

    def __init__(self, config: DQNConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.target = Target(agent)
        self.optimizer = Adam(agent.parameters(), config.lr, config.max_grad_norm)
        self.register_buffer("updates", torch.tensor(0))

    @staticmethod
    def plan(config: DQNConfig) -> Replay:
        return replace(config.plan(), random_start=False)  # epsilon sees to that

    @staticmethod
    def head(config: DQNConfig, task: Task) -> QValues:
        return QValues(discrete_actions(task, "dqn"), config.dueling, config.epsilon_start)

    def agent_replaced(self) -> None:
        self.target.follow(self.agent, 1.0)

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": ChoiceValues()}

    def schedule(self, progress: float) -> None:
        config, fallen = self.config, min(1.0, progress / self.config.epsilon_share)
        self.optimizer.lr.fill_(anneal(config.lr, config.lr_final_share, progress))
        epsilon = config.epsilon_start + fallen * (config.epsilon_end - config.epsilon_start)
        cast(QValues, self.agent.head).epsilon.fill_(epsilon)

    def learn(self, batch: Batch) -> Batch:
        config, head = self.config, cast(QValues, self.agent.head)
        with torch.no_grad():
            values = self.target.network.unroll(batch["next"])
            best = head.mode(self.agent.unroll(batch["next"]) if config.double else values)
            target = batch["reward"] + batch["discount"] * head.worth(values, best)

        value = head.taken(self.agent.unroll(batch), batch["action"])
        loss = (batch["weight"] * huber_loss(value, target, reduction="none")).mean()
        grad_norm = self.optimizer.step(loss)

        self.updates.add_(1)
        self.target.follow(self.agent, config.tau * (self.updates % config.target_every == 0))
        value = value.detach()
        return {"loss": loss.detach(), "value": value.mean(), "grad_norm": grad_norm, "error": value - target}
