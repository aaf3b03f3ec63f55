"""The cross-entropy method, in plain PyTorch. It runs eagerly, and needs no code to be saved or exported."""

from dataclasses import dataclass

import torch

from rlharness import Agent, Algorithm, Batch, Episodes, Head, Task, option
from rlharness.blocks import masked_mean, policy_head


@dataclass(frozen=True)
class CrossEntropyConfig:
    lr: float = option(0.01, above=0, help="Adam's learning rate.")
    elite_share: float = option(0.3, above=0, at_most=1, help="Share of the episodes that is imitated.")


class CrossEntropy(Algorithm):
    """Imitate the best episodes of each iteration."""

    def __init__(self, config: CrossEntropyConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.optimizer = torch.optim.Adam(agent.parameters(), config.lr)

    @staticmethod
    def plan(config: CrossEntropyConfig) -> Episodes:
        return Episodes(minibatch_size=4096)

    @staticmethod
    def head(config: CrossEntropyConfig, task: Task) -> Head:
        return policy_head(task)

    def prepare(self, rollout: Batch) -> Batch:
        score = rollout["reward"].sum(0)
        elite = score >= score.quantile(1 - self.config.elite_share)
        return {"action": rollout["action"], "elite": elite.expand_as(rollout["valid"])}

    def learn(self, batch: Batch) -> Batch:
        log_prob = self.agent.head.log_prob(self.agent.unroll(batch), batch["action"])
        loss = -masked_mean(log_prob, batch["valid"] & batch["elite"])
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.detach()}
