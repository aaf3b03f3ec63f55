"""Advantage actor-critic: the synchronous form of Mnih et al. (2016), with Adam."""

import sys
from dataclasses import dataclass

from rlharness.algorithms.rollout_options import RolloutConfig
from rlharness.blocks import Adam, Baseline, StateValue, anneal, masked_mean, policy_head, standardize
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Rollouts
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.options import changed
from rlharness.core.part import Part
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class A2CConfig(RolloutConfig):
    lr: float = changed(RolloutConfig, "lr", 1e-3)
    gae_lambda: float = changed(RolloutConfig, "gae_lambda", 1.0)
    rollout_steps: int = changed(RolloutConfig, "rollout_steps", 16)
    normalize_advantages: bool = changed(RolloutConfig, "normalize_advantages", False)


class A2C(Algorithm):
    """Advantage actor-critic: one gradient step on each short rollout."""

    compiles = takes_global_state = True

    def __init__(self, config: A2CConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.baseline = Baseline(agent, config.gamma, config.gae_lambda, config.normalize_reward)
        self.optimizer = Adam(self.parameters(), config.lr, config.max_grad_norm)

    @staticmethod
    def plan(config: A2CConfig) -> Rollouts:
        return Rollouts(config.rollout_steps, minibatch_size=sys.maxsize)

    @staticmethod
    def head(config: A2CConfig, task: Task) -> Head:
        return policy_head(task, config.initial_std)

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": StateValue(self.baseline)}

    def schedule(self, progress: float) -> None:
        self.optimizer.lr.fill_(anneal(self.config.lr, self.config.lr_final_share, progress))

    def prepare(self, rollout: Batch) -> Batch:
        return {"action": rollout["action"], **self.baseline(self.agent, rollout)}

    def learn(self, batch: Batch) -> Batch:
        config, head, valid = self.config, self.agent.head, batch["valid"]
        advantage = batch["advantage"]
        if config.normalize_advantages:
            advantage = standardize(advantage, valid)

        features = self.agent.recall(batch)
        params, value = self.agent.unroll(batch, features), self.baseline.value(features, batch)
        policy_loss = -masked_mean(head.log_prob(params, batch["action"]) * advantage, valid)
        value_loss = masked_mean((value - batch["target"]).square(), valid)
        entropy = masked_mean(head.entropy(params), valid)

        loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        return {
            "policy_loss": policy_loss.detach(),
            "value_loss": value_loss.detach(),
            "entropy": entropy.detach(),
            "grad_norm": self.optimizer.step(loss),
        }
