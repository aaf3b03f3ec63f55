"""The head that fits an action space."""

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.blocks.categorical import Categorical, MultiCategorical
from rlharness.blocks.gaussian import Gaussian
from rlharness.core import tree
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Batch, Tree


def policy_head(task: Task, initial_std: float = 1.0) -> Head:
    """A stochastic policy over the task's actions. `initial_std` is for those that are a Box."""

    def fitting(space: Space) -> Head:
        if isinstance(space, spaces.Box):
            return Gaussian(space, initial_std)
        return Categorical(space) if isinstance(space, spaces.Discrete) else MultiCategorical(space)

    heads = tree.apply(fitting, Layout(task.action_space, "action").tree)
    return Composite(heads) if isinstance(heads, dict) else heads


class Composite(Head):
    """For Dict and Tuple actions: independent heads. Params, noise and actions are trees like `heads`."""

    def __init__(self, heads: Batch) -> None:
        super().__init__()
        self.heads, self.noise_kind = heads, tree.apply(lambda head: head.noise_kind, heads)
        # The discrete ones come first in the outputs, where a mask applies.
        self.parts = nn.ModuleList(sorted(tree.leaves(heads), key=lambda head: not head.choices))
        self.size = sum(head.size for head in tree.leaves(heads))
        self.choices = sum(head.choices for head in tree.leaves(heads))

    def each(self, method: str, *trees: Tree) -> Batch:
        return tree.apply(lambda head, *leaves: getattr(head, method)(*leaves), self.heads, *trees)

    def forward(self, outputs: Tensor) -> Batch:
        shares = dict(zip(self.parts, outputs.split([head.size for head in self.parts], 1), strict=True))
        return tree.apply(lambda head: head(shares[head]), self.heads)

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Batch:
        return tree.apply(lambda head: head.noise(shape, generator), self.heads)

    def sample(self, params: Batch, noise: Batch) -> Batch:
        return self.each("sample", params, noise)

    def mode(self, params: Batch) -> Batch:
        return self.each("mode", params)

    def uniform(self, params: Batch, noise: Batch) -> Batch:
        return self.each("uniform", params, noise)

    def log_prob(self, params: Batch, action: Batch) -> Tensor:
        return torch.stack(tree.leaves(self.each("log_prob", params, action))).sum(0)

    def entropy(self, params: Batch) -> Tensor:
        return torch.stack(tree.leaves(self.each("entropy", params))).sum(0)

    def to_env(self, action: Batch) -> Batch:
        return self.each("to_env", action)

    def from_env(self, env_action: Batch) -> Batch:
        return self.each("from_env", env_action)

    def extra_outputs(self, params: Batch) -> Batch:
        extras = tree.apply(lambda head, leaf: head.extra_outputs(leaf).get("probs"), self.heads, params)
        probs = {name: leaf for name, leaf in tree.named(extras).items() if leaf is not None}
        return {"probs": probs} if probs else {}
