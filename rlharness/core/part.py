"""The contract for what can be exported in the place of the policy, such as a critic."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import nn

from rlharness.core.tree import Batch


class Part(nn.Module, ABC):
    """Its file takes the agent's inputs. The first line of its docstring describes the outputs there."""

    takes_action: ClassVar[bool] = False

    @abstractmethod
    def forward(self, step: Batch) -> Batch:
        """Outputs by name, from a batch of the agent's `features` and `params`, and any `action`."""


class Features(Part):
    """What the agent makes of its inputs, which its policy and its critics read."""

    def forward(self, step: Batch) -> Batch:
        return {"features": step["features"]}
