"""PQN (Gallici et al., 2025): Q-learning with many environments and layer norm, and no buffer or target."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from rlharness import Agent, Algorithm, Batch, Part, Plugin, Rollouts, Task, hookimpl, option, tree
from rlharness.blocks import (
    Adam,
    ChoiceValues,
    QValues,
    anneal,
    discrete_actions,
    generalized_advantages,
    masked_mean,
)

RLHARNESS_API = 1


@dataclass(frozen=True)
class PQNConfig:
    lr: float = option(1e-3, above=0, help="Adam's learning rate.")
    lr_final_share: float = option(0.0, at_least=0, help="Share of lr left at schedule_steps.")
    gamma: float = option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    q_lambda: float = option(0.65, at_least=0, at_most=1, help="0 trusts the values, 1 the rewards.")
    rollout_steps: int = option(32, at_least=1, help="Steps in each environment for one iteration.")
    epochs: int = option(4, at_least=1, help="Passes over each rollout.")
    minibatch_size: int = option(128, at_least=1, help="Steps in one gradient step.")
    epsilon_start: float = option(1.0, at_least=0, at_most=1, help="First share of random actions.")
    epsilon_end: float = option(0.05, at_least=0, at_most=1, help="Last share of random actions.")
    epsilon_share: float = option(0.2, above=0, at_most=1, help="Share of schedule_steps in which it falls.")
    max_grad_norm: float | None = option(10.0, above=0, help="Clip the gradient to this norm.")


class PQN(Algorithm):
    """Parallelised Q-learning, for Discrete actions."""

    compiles = True
    agent_defaults = Algorithm.agent_defaults | {"activation": "relu", "layer_norm": True}

    def __init__(self, config: PQNConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.optimizer = Adam(agent.parameters(), config.lr, config.max_grad_norm)

    @staticmethod
    def plan(config: PQNConfig) -> Rollouts:
        return Rollouts(config.rollout_steps, config.minibatch_size, config.epochs)

    @staticmethod
    def head(config: PQNConfig, task: Task) -> QValues:
        return QValues(discrete_actions(task, "pqn"), epsilon=config.epsilon_start)

    @property
    def q(self) -> QValues:
        return cast(QValues, self.agent.head)

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": ChoiceValues()}

    def schedule(self, progress: float) -> None:
        config, fallen = self.config, min(1.0, progress / self.config.epsilon_share)
        self.optimizer.lr.fill_(anneal(config.lr, config.lr_final_share, progress))
        self.q.epsilon.fill_(config.epsilon_start + fallen * (config.epsilon_end - config.epsilon_start))

    def prepare(self, rollout: Batch) -> Batch:
        """G[t] = reward[t] + gamma * (lambda * G[t + 1] + (1 - lambda) * max Q(next_obs[t])).

        That is the generalised advantage plus the value, where a state's value is that of its best action.
        """
        value = self.best(rollout["params"])
        blocks = tree.split(tree.flatten(rollout), 4096)  # which bounds the memory that images take
        next_value = torch.cat([self.best(self.after(rows)) for rows in blocks]).view_as(value)
        ends, rates = (rollout["terminated"], rollout["truncated"]), (self.config.gamma, self.config.q_lambda)
        advantage = generalized_advantages(rollout["reward"], value, next_value, *ends, *rates)
        return {"action": rollout["action"], "target": value + advantage}

    def best(self, values: Tensor) -> Tensor:
        return self.q.worth(values, self.q.mode(values))

    def after(self, rows: Batch) -> Tensor:
        """Q(next_obs), with the memory that the agent would have there."""
        state, is_first, info = rows["state"], rows["is_first"], rows["info"]
        if state:
            _, state = self.agent(rows["obs"], state, is_first, info)
        mask = rows.get("next_action_mask")
        return self.agent(rows["next_obs"], state, torch.zeros_like(is_first), info, mask)[0]

    def learn(self, batch: Batch) -> Batch:
        value, valid = self.q.taken(self.agent.unroll(batch), batch["action"]), batch["valid"]
        loss = masked_mean((value - batch["target"]).square(), valid) / 2
        grad_norm = self.optimizer.step(loss)
        return {"loss": loss.detach(), "value": masked_mean(value.detach(), valid), "grad_norm": grad_norm}


@hookimpl
def rlharness_algorithms() -> list[Plugin]:
    return [Plugin("pqn", PQNConfig, PQN)]


@hookimpl
def rlharness_configs() -> list[Path]:
    return [Path(__file__).with_name("conf")]
