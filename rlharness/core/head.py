"""The head contract: from a network's outputs to a distribution, and from there to a legal action."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from rlharness.core.errors import RunError
from rlharness.core.tree import Batch, Tree

MASKED = -1e9  # the score of an illegal choice. Minus infinity would make the entropy NaN.


class Head(nn.Module, ABC):
    """Calling a head turns [..., size] network outputs into distribution parameters, `params`.

    An `action` is in the head's own terms, which algorithms learn from, until it passes `to_env`.
    """

    size: int

    choices: int = 0
    """How many of the first outputs score one discrete choice each. An action mask applies to those."""

    noise_kind: Tree = None
    """What `noise` draws from, for a model file's consumer: normal, gumbel, or uniform from 0 to 1."""

    @abstractmethod
    def forward(self, outputs: Tensor) -> Tree: ...

    @abstractmethod
    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tree:
        """The randomness that `sample` needs for a batch of this shape."""

    @abstractmethod
    def sample(self, params: Tree, noise: Tree) -> Tree: ...

    @abstractmethod
    def mode(self, params: Tree) -> Tree:
        """The greedy action."""

    @abstractmethod
    def to_env(self, action: Tree) -> Tree:
        """The action as a member of the environment's action space."""

    def log_prob(self, params: Tree, action: Tree) -> Tensor:
        raise RunError(f"a {type(self).__name__} head gives no log_prob.")

    def entropy(self, params: Tree) -> Tensor:
        raise RunError(f"a {type(self).__name__} head gives no entropy.")

    def from_env(self, env_action: Tree) -> Tree:
        """The inverse of `to_env`, but for its clipping and rounding."""
        raise RunError(f"{type(self).__name__} must define from_env, to score recorded actions.")

    def uniform(self, params: Tree, noise: Tree) -> Tree:
        """Any legal action, with no preference."""
        raise RunError(f"{type(self).__name__} must define uniform, for info.epsilon.")

    def extra_outputs(self, params: Tree) -> Batch:
        """What a model file returns beside the action."""
        return {}

    def restrict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        """[batch, size] outputs, in which a choice that is not `legal` has no chance."""
        scores = torch.where(legal, outputs[:, : self.choices].clamp(min=MASKED / 4), MASKED)
        return scores if self.choices == self.size else torch.cat([scores, outputs[:, self.choices :]], 1)
