"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rlharness.blocks import Adam, Baseline, anneal, masked_mean, policy_head, standardize
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Rollouts
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class PPOConfig:
    lr: float = option(3e-4, above=0, help="Adam's learning rate.")
    lr_final_share: float = option(1.0, at_least=0, help="Share of lr left at schedule_steps.")
    gamma: float = option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    gae_lambda: float = option(0.95, at_least=0, at_most=1, help="0 trusts the critic, 1 the rewards.")
    rollout_steps: int = option(256, at_least=1, help="Steps in each environment for one iteration.")
    epochs: int = option(10, at_least=1, help="Passes over each rollout.")
    minibatch_size: int = option(128, at_least=2, help="Transitions in one gradient step.")
    clip: float = option(0.2, above=0, help="How far the probability ratio may move in one update.")
    clip_final_share: float = option(1.0, at_least=0, help="Share of clip left at schedule_steps.")
    value_weight: float = option(0.5, at_least=0, help="Weight of the critic's squared error.")
    entropy_weight: float = option(0.0, at_least=0, help="Weight of the bonus for a less certain policy.")
    max_grad_norm: float | None = option(0.5, above=0, help="Clip the gradient to this norm.")
    normalize_advantages: bool = option(True, help="Standardise advantages within each minibatch.")
    normalize_reward: bool = option(True, help="Divide rewards by the running spread of the return.")
    initial_std: float = option(0.5, above=0, help="First spread of Box actions, where the bounds are ±1.")


class PPO(Algorithm):
    """Proximal policy optimisation, with generalised advantages."""

    compiles = True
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
        params, value = self.agent.unroll(batch, features), self.baseline.critic(features).view(valid.shape)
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
