"""A learned baseline for policy gradients."""

import torch
from torch import Tensor, nn

from rlharness.blocks.normalizers import Normalizer, RewardScaler
from rlharness.blocks.returns import generalized_advantages, vtrace
from rlharness.core.agent import Agent
from rlharness.core.tree import Batch


class Baseline(nn.Module):
    """A `critic` of an agent's features and of any global state, and what it makes of a rollout."""

    def __init__(self, agent: Agent, gamma: float, gae_lambda: float, normalize_reward: bool) -> None:
        super().__init__()
        self.gamma, self.gae_lambda, size = gamma, gae_lambda, agent.task.global_size
        self.critic = agent.action_critic(size) if size else agent.critic()
        self.scale_state = Normalizer(size) if size else None
        self.scale_reward = RewardScaler(agent.task.num_envs, gamma) if normalize_reward else None

    def forward(self, agent: Agent, rollout: Batch, weights: tuple[Tensor, Tensor] | None = None) -> Batch:
        """The `advantage` of each step, the `target` for the critic, and what else `value` needs.

        With the importance `weights` rho and c, they are those of V-trace.
        """
        reward, ends, states = rollout["reward"], (rollout["terminated"], rollout["truncated"]), []
        if self.scale_reward:
            reward = self.scale_reward(reward, rollout["is_first"], rollout["valid"])
        if self.scale_state:
            self.scale_state.merge(rollout["global_state"], rollout["valid"])
            states = [self.scale_state(rollout[key]) for key in ("global_state", "next_global_state")]
        value, next_value = agent.before_and_after(rollout, self.critic, states)
        if weights:
            rho, trace = weights[0], self.gae_lambda * weights[1]
            target, advantage = vtrace(reward, value, next_value, *ends, self.gamma, rho, trace)
        else:
            advantage = generalized_advantages(reward, value, next_value, *ends, self.gamma, self.gae_lambda)
            target = advantage + value
        return {"advantage": advantage, "target": target} | ({"global_state": states[0]} if states else {})

    def value(self, features: Tensor, batch: Batch) -> Tensor:
        """[time, batch] values, from the features of `Agent.recall`."""
        if self.scale_state:
            features = torch.cat([features, batch["global_state"].flatten(0, 1)], 1)
        return self.critic(features).view(batch["valid"].shape)
