"""The head contract: from a network's outputs to a distribution, and from there to a legal action."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from rlharness.core.tree import Batch, Tree


class Head(nn.Module, ABC):
    """Calling a head turns [..., size] network outputs into distribution parameters, `params`.

    An `action` is in the head's own terms, which algorithms learn from, until it passes `to_env`.
    """

    size: int

    @abstractmethod
    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """The randomness that `sample` needs for a batch of this shape."""

    @abstractmethod
    def sample(self, params: Tree, noise: Tensor) -> Tensor: ...

    @abstractmethod
    def mode(self, params: Tree) -> Tensor:
        """The greedy action."""

    @abstractmethod
    def log_prob(self, params: Tree, action: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, params: Tree) -> Tensor: ...

    @abstractmethod
    def to_env(self, action: Tensor) -> Tensor:
        """The action as a member of the environment's action space."""

    def extra_outputs(self, params: Tree) -> Batch:
        """What a model file returns beside the action."""
        return {}
