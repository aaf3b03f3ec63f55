"""Critics as parts that can be exported."""

from rlharness.blocks.baseline import Baseline
from rlharness.blocks.critics import Critics
from rlharness.core.errors import InputError
from rlharness.core.part import Part
from rlharness.core.tree import Batch


class StateValue(Part):
    """The expected discounted return, in the units of the reward."""

    def __init__(self, baseline: Baseline) -> None:
        super().__init__()
        self.critic, self.reads_global_state = baseline.critic, bool(baseline.scale_state)
        self.scale = float(baseline.scale_reward.normalizer.scale) if baseline.scale_reward else 1.0

    def forward(self, step: Batch) -> Batch:
        if self.reads_global_state:
            raise InputError("this critic reads the global state, which a model file does not take.")
        return {"value": self.critic(step["features"])[:, 0] / self.scale}


class ActionValue(Part):
    """The value of the given action, as the least of the critics' estimates."""

    takes_action = True

    def __init__(self, critics: Critics) -> None:
        super().__init__()
        self.critics = critics

    def forward(self, step: Batch) -> Batch:
        return {"value": self.critics(step["features"], step["action"][None]).amin(0)[0]}


class ChoiceValues(Part):
    """The value of each action, from the first on. One that is masked has -1e9."""

    def forward(self, step: Batch) -> Batch:
        return {"values": step["params"]}
