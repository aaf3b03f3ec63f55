"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from dataclasses import dataclass
from pathlib import Path

import torch

import rlharness
from rlharness import Batch, blocks

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig:
    lr: float = rlharness.option(1e-3, above=0, help="Adam's learning rate.")
    gamma: float = rlharness.option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    rollout_steps: int = rlharness.option(16, at_least=1, help="Steps in each environment for one iteration.")


class ExampleAlgorithm(rlharness.Algorithm):
    """A small actor-critic in plain PyTorch. It needs no code to be saved or exported."""

    def __init__(self, config: ExampleConfig, agent: rlharness.Agent, task: rlharness.Task) -> None:
        super().__init__(config, agent, task)
        self.critic = agent.critic()
        self.optimizer = torch.optim.Adam(self.parameters(), config.lr)

    @staticmethod
    def plan(config: ExampleConfig) -> rlharness.Rollouts:
        """Or `Episodes`, or `Replay`."""
        return rlharness.Rollouts(config.rollout_steps, minibatch_size=1024)

    @staticmethod
    def head(config: ExampleConfig, task: rlharness.Task) -> rlharness.Head:
        return blocks.policy_head(task)

    def prepare(self, rollout: Batch) -> Batch:
        """The targets of an iteration. Every tensor is [time, batch, ...]."""
        value, next_value = self.agent.before_and_after(rollout, self.critic)
        ends = rollout["terminated"], rollout["truncated"]
        advantage = blocks.generalized_advantages(
            rollout["reward"], value, next_value, *ends, self.config.gamma, gae_lambda=0.95
        )
        return {"action": rollout["action"], "advantage": advantage, "target": value + advantage}

    def learn(self, batch: Batch) -> Batch:
        """One gradient step. Rows that are not valid only fill the batch up."""
        valid, features = batch["valid"], self.agent.recall(batch)
        log_prob = self.agent.head.log_prob(self.agent.unroll(batch, features), batch["action"])
        policy_loss = -blocks.masked_mean(log_prob * blocks.standardize(batch["advantage"], valid), valid)
        value_loss = blocks.masked_mean((self.critic(features).view_as(valid) - batch["target"]) ** 2, valid)
        self.optimizer.zero_grad()
        (policy_loss + value_loss).backward()
        self.optimizer.step()
        return {"policy_loss": policy_loss.item(), "value_loss": value_loss.item()}


@rlharness.hookimpl
def rlharness_algorithms() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleAlgorithm)]


@rlharness.hookimpl
def rlharness_configs() -> list[Path]:
    return [Path(__file__).with_name("conf")]
