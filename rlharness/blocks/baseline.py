"""A learned baseline for policy gradients."""

from torch import nn

from rlharness.blocks.normalizers import RewardScaler
from rlharness.blocks.returns import generalized_advantages
from rlharness.core.agent import Agent
from rlharness.core.tree import Batch


class Baseline(nn.Module):
    """A `critic` of an agent's features, and what it makes of a rollout."""

    def __init__(self, agent: Agent, gamma: float, gae_lambda: float, normalize_reward: bool) -> None:
        super().__init__()
        self.gamma, self.gae_lambda = gamma, gae_lambda
        self.critic = agent.critic()
        self.scale_reward = RewardScaler(agent.task.num_envs, gamma) if normalize_reward else None

    def forward(self, agent: Agent, rollout: Batch) -> Batch:
        """The `advantage` of each step, and the `target` for the critic."""
        reward, ends = rollout["reward"], (rollout["terminated"], rollout["truncated"])
        if self.scale_reward:
            reward = self.scale_reward(reward, rollout["is_first"], rollout["valid"])
        value, next_value = agent.before_and_after(rollout, self.critic)
        advantage = generalized_advantages(reward, value, next_value, *ends, self.gamma, self.gae_lambda)
        return {"advantage": advantage, "target": advantage + value}
