"""Compares a model file with what evaluation really sent to the environment.

A comparison with the module that was exported would pass even if that lacked a normaliser or a clip.
"""

import torch

from rlharness.core import tree
from rlharness.core.agent import Agent
from rlharness.core.errors import RunError
from rlharness.core.tree import Batch
from rlharness.export.formats import Model
from rlharness.export.policy import inputs_of, outputs_of

BATCH_SIZES = (1, 2, 7)  # and then all rows at once
BATCHES = 16
TOLERANCE = 1e-4  # as a share of the largest value of that output, or of 1


class MismatchError(RunError):
    def __init__(self, message: str, error: float | None = None) -> None:
        super().__init__(message)
        self.error = error


def compare(model: Model, sample: Batch, agent: Agent) -> float:
    """The largest error over several batch sizes. Raises MismatchError if one is more than rounding."""
    count, worst = len(sample["is_first"]), 0.0
    scales = {
        name: max(1.0, float(leaf.double().abs().max()))
        for name, leaf in tree.named(outputs_of(sample)).items()
    }
    batches = [rows for size in BATCH_SIZES for rows in (torch.arange(size * BATCHES) % count).split(size)]
    for rows in (*batches, torch.arange(count)):
        batch = tree.apply(lambda leaf, rows=rows: leaf[rows], sample)
        wanted = tree.named(outputs_of(batch))
        outputs = dict(zip(wanted, model(tree.named(inputs_of(agent, batch))), strict=True))
        where = {name: f"{name}, at batch size {len(rows)}," for name in outputs}
        for name, got in outputs.items():
            if (got.shape, got.dtype) != (wanted[name].shape, wanted[name].dtype):
                forms = [f"{side.dtype} {list(side.shape)}" for side in (got, wanted[name])]
                raise MismatchError(f"{where[name]} is {forms[0]} instead of {forms[1]}.")
        actions = tree.rebuild(batch["env_action"], iter(outputs.values()))
        ties = tree.named(agent.head.near_ties(batch["params"], actions), "actions")
        for name, got in outputs.items():
            gap = (got.double() - wanted[name].double()).abs()
            if name in ties and not got.is_floating_point():
                gap[ties[name]] = 0
            error = float(gap.max())
            if not error <= (TOLERANCE * scales[name] if got.is_floating_point() else 0):
                finite = error if gap.isfinite().all() else None
                raise MismatchError(f"{where[name]} is off by {error:.3g} from what evaluation gave.", finite)
            worst = max(worst, error)
    return worst
