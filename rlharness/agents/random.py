"""A baseline that learns nothing."""

import torch
from torch import Tensor, nn

from rlharness.blocks import Gaussian
from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.tree import Batch, Tree

MODULUS = 2**31 - 1  # a prime, and small enough for a product to fit in int64
MULTIPLIER = 48271  # Park, Miller and Stockmeyer (1993)


class Random(Agent):
    """Takes uniformly random legal actions, even when it is evaluated or exported."""

    # A greedy policy is a function of its inputs, so the randomness is a generator that lives in the state.
    compiles = True
    span = 1

    def __init__(self, config: AgentConfig, task: Task, head: Head) -> None:
        super().__init__(config, task, head.requires_grad_(False))
        for part in head.modules():
            if isinstance(
                part, Gaussian
            ):  # the mean is already uniform, and noise would pile up on the bounds
                part.log_std.fill_(-7)
        self.idle = nn.Parameter(torch.zeros(()))  # optimisers need a parameter; its gradient is zero

    def initial_state(self, is_first: Tensor, info: Batch) -> Batch:
        return {"seed": torch.randint(MODULUS, is_first.shape).to(is_first.device)}

    def restart(self, state: Batch, is_first: Tensor, info: Batch) -> Batch:
        return state  # or else each episode would repeat the last

    def perceive(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        seed = (state["seed"] % MODULUS * MULTIPLIER + 1) % MODULUS
        bits = seed[:, None] + torch.arange(self.head.size, device=seed.device)
        for _ in range(2):  # fifth powers permute the residues, and leave no trace of who were neighbours
            square = bits * bits % MODULUS
            bits = ((square * square % MODULUS * bits % MODULUS) * MULTIPLIER + 1) % MODULUS
        return ((bits % 2**16).float() + 0.5) / 2**15 - 1, {"seed": seed}

    def respond(self, features: Tensor) -> Tensor:
        return features + 0 * self.idle

    def critic(self) -> nn.Module:
        return nn.Linear(self.head.size, 1)
