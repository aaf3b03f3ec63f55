"""An agent's step as one TorchScript call, which is quicker than Python on a few observations."""

import warnings

import torch
from torch import Tensor, nn

from rlharness.backends.guards import AttributeWatch
from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.tree import Batch


def decide(agent: Agent, seen: Batch) -> Batch:
    params, next_state = agent(
        seen["obs"], seen["state"], seen["is_first"], seen["info"], seen.get(masks.KEY)
    )
    return {
        "params": params,
        "next_state": next_state,
        "env_action": agent.head.to_env(agent.head.mode(params)),
    }


class Flat(nn.Module):
    def __init__(self, agent: Agent, like: Batch) -> None:
        super().__init__()
        self.agent, self.like = agent, like

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tree.leaves(decide(self.agent, tree.rebuild(self.like, iter(tensors)))))


class Traced:
    """It shares the agent's tensors, and runs the same kernels, so it follows training and keeps the bits."""

    def __init__(self, agent: Agent, seen: Batch) -> None:
        self.watch, self.outputs = AttributeWatch(agent), decide(agent, seen)
        with warnings.catch_warnings(action="ignore"):
            self.forward = torch.jit.trace(
                Flat(agent, seen), tuple(tree.leaves(seen)), check_trace=False
            ).forward

    def __call__(self, seen: Batch) -> Batch:
        with torch.jit.optimized_execution(False):
            return tree.rebuild(self.outputs, iter(self.forward(*tree.leaves(seen))))
