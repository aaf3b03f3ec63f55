"""A copy of the learner's algorithm, for actors that cannot use the original."""

from typing import Any

import torch
from torch import Tensor

from rlharness.core.algorithm import Algorithm, Optimizer
from rlharness.core.errors import RunError
from rlharness.core.modules import registered
from rlharness.runs import state
from rlharness.training.actors.wire import pack


def acting_state(algorithm: Algorithm) -> state.State:
    """All that a checkpoint would hold of it, but for its optimisers and gradients."""
    ours = tuple(f"{path}." for path, it in algorithm.named_modules() if isinstance(it, Optimizer))
    theirs, whole = state.torch_optimizers(algorithm), state.capture(algorithm)
    return {
        path: value
        for path, value in whole.items()
        if not (path.startswith(ours) or path in theirs or path.endswith(state.GRAD))
    }


class Mirror:
    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.tensors: dict[str, Tensor] = {}  # as they were taken
        self.others = self.packed(acting_state(algorithm))

    def packed(self, values: state.State) -> dict[str, bytes]:
        """What is no parameter or buffer."""
        live = registered(self.algorithm)
        return {path: pack(value) for path, value in values.items() if path not in live}

    def take(self, given: state.State) -> None:
        """An attribute that is equal stays as it is, since a compiled step refuses one that is replaced."""
        live, others = registered(self.algorithm), self.packed(given)
        self.tensors = {path: given[path] for path in live if path in given}
        for path, tensor in self.tensors.items():
            live[path].detach().copy_(tensor)
        if others != self.others:
            own = state.capture(self.algorithm)
            kept = {path: it for path, it in own.items() if path in others or not path.endswith(state.FROZEN)}
            changed = {path: given[path] for path in others if others[path] != self.others.get(path)}
            state.adopt(self.algorithm, state.buildable(self.algorithm, kept | changed))
            self.others = self.packed(acting_state(self.algorithm))

    def expect_unchanged(self) -> None:
        """The learner would never hear of a change, and the bits would depend on the deployment."""
        now = acting_state(self.algorithm)
        changed = [path for path, tensor in self.tensors.items() if not is_same(tensor, now[path])]
        changed += [path for path, it in self.packed(now).items() if it != self.others.get(path)]
        if changed:
            raise RunError(
                f"{type(self.algorithm).__name__} changes {changed[0]} while it acts, so its actors cannot "
                "work on a copy of it. Change that in learn or schedule, or use deploy=local."
            )


def is_same(a: Tensor, b: Any) -> bool:
    return torch.equal(a, b) or torch.equal(a.nan_to_num(), b.nan_to_num())
