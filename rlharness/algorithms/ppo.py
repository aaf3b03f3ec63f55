"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rlharness.algorithms.rollout_options import RolloutConfig
from rlharness.blocks import Adam, Baseline, StateValue, anneal, masked_mean, policy_head, standardize
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Rollouts
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.part import Part
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class PPOConfig(RolloutConfig):
    epochs: int = option(10, at_least=1, help="Passes over each rollout.")
    minibatch_size: int = option(128, at_least=2, help="Transitions in one gradient step.")
    clip: float = option(0.2, above=0, help="How far the probability ratio may move in one update.")
    clip_final_share: float = option(1.0, at_least=0, help="Share of clip left at schedule_steps.")


class PPO(Algorithm):
    """Proximal policy optimisation, with generalised advantages."""

    compiles = takes_global_state = True
    clip: Tensor

    def __init__(self, config: PPOConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.baseline = Baseline(agent, config.gamma, config.gae_lambda, config.normalize_reward)
        self.optimizer = Adam(self.parameters(), config.lr, config.max_grad_norm)
        self.register_buffer("clip", torch.tensor(config.clip))

    @staticmethod
    def plan(config: PPOConfig) -> Rollouts:
        return Rollouts(config.rollout_steps, config.minibatch_size, config.epochs)

    @staticmethod
    def head(config: PPOConfig, task: Task) -> Head:
        return policy_head(task, config.initial_std)

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": StateValue(self.baseline)}

    def schedule(self, progress: float) -> None:
        self.optimizer.lr.fill_(anneal(self.config.lr, self.config.lr_final_share, progress))
        self.clip.fill_(anneal(self.config.clip, self.config.clip_final_share, progress))

    def prepare(self, rollout: Batch) -> Batch:
        log_prob = self.agent.head.log_prob(rollout["params"], rollout["action"])
        return {"action": rollout["action"], "log_prob": log_prob, **self.baseline(self.agent, rollout)}

    def learn(self, batch: Batch) -> Batch:
        config, head, valid = self.config, self.agent.head, batch["valid"]
        advantage = batch["advantage"]
        if config.normalize_advantages:
            advantage = standardize(advantage, valid)

        features = self.agent.recall(batch)
        params, value = self.agent.unroll(batch, features), self.baseline.value(features, batch)
        log_ratio = head.log_prob(params, batch["action"]) - batch["log_prob"]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
        policy_loss = -masked_mean(torch.minimum(ratio * advantage, clipped * advantage), valid)
        value_loss = masked_mean((value - batch["target"]).square(), valid)
        entropy = masked_mean(head.entropy(params), valid)

        loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        grad_norm = self.optimizer.step(loss)
        with torch.no_grad():
            return {
                "policy_loss": policy_loss.detach(),
                "value_loss": value_loss.detach(),
                "entropy": entropy.detach(),
                "approx_kl": masked_mean(ratio - 1 - log_ratio, valid),
                "clip_fraction": masked_mean((clipped != ratio).float(), valid),
                "grad_norm": grad_norm,
            }
