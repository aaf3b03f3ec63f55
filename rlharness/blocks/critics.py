"""Critics of continuous actions."""

import copy
import math

import torch
from torch import Tensor, nn

from rlharness.blocks.adam import Adam
from rlharness.core.agent import Agent, blank_inputs
from rlharness.core.tree import Batch


class Critics(nn.Module):
    """Several estimates of one value, the least of which guards against optimism (Fujimoto et al., 2018)."""

    def __init__(self, agent: Agent, count: int) -> None:
        super().__init__()
        action_size = math.prod(agent.task.action_space.shape or ())
        self.each = nn.ModuleList(agent.action_critic(action_size) for _ in range(count))

    def forward(self, features: Tensor, action: Tensor, count: int | None = None) -> Tensor:
        """[critics, time, batch] values, from the features of `Agent.recall`. Of the first `count` only."""
        both = torch.cat([features, action.flatten(0, 1)], 1)
        return torch.stack(
            [critic(both).view(action.shape[0], action.shape[1]) for critic in list(self.each)[:count]]
        )

    def fit(self, optimizer: Adam, features: Tensor, batch: Batch, target: Tensor) -> Batch:
        """One step toward `target`. Returns the `critic_loss`, and the `error` of each row."""
        error = self(features, batch["action"]) - target
        loss = (batch["weight"] * error.square()).mean()
        optimizer.step(loss)
        return {"critic_loss": loss.detach(), "error": error.detach().abs().mean(0)}


def split_agent(agent: Agent) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """The parameters that the agent's features depend on, and the others. A trial step shows which."""
    trial = copy.deepcopy(agent).eval()
    obs, is_first, info = blank_inputs(agent.task)
    with torch.enable_grad():
        features = trial.perceive(obs, trial.initial_state(is_first, info), info)[0]
        if features.requires_grad:
            features.sum().backward()
    pairs = list(zip(agent.parameters(), trial.parameters(), strict=True))
    encoder = [parameter for parameter, twin in pairs if twin.grad is not None]
    return encoder, [parameter for parameter, twin in pairs if twin.grad is None]
