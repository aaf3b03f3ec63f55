"""Checks around compiled steps, which would otherwise go wrong in silence."""

import operator
import random
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlharness.core.errors import RunError
from rlharness.core.modules import attributes

# Rounding differs between eager and compiled code, and a ReLU or an Adam step near zero magnifies it.
# A wrong build is off by far more than this share of what the step changed.
TOLERANCE = 0.02


class AttributeWatch:
    """Notices when a Python attribute, whose value a build has baked in, changes or is replaced."""

    def __init__(self, root: nn.Module) -> None:
        slots: list[tuple[str, Any, Any]] = []
        self.containers: list[Any] = []
        self.owners: list[str] = []
        for module in root.modules():
            owner = type(module).__name__
            slots += [(f"{owner}.{name}", vars(module), name) for name in ("training", *attributes(module))]
            for table in (module._parameters, module._buffers, module._modules):
                slots += [(f"{owner}.{name}", table, name) for name in table]
            self.watch_size(f"the attributes of {owner}", vars(module))
            if module._modules:
                self.watch_size(f"the layers of {owner}", module._modules)
            for name, value in attributes(module).items():
                if isinstance(value, dict | list | deque | set):
                    self.watch_size(f"{owner}.{name}", value)
                if isinstance(value, dict | list):
                    keys = value if isinstance(value, dict) else range(len(value))
                    slots += [(f"{owner}.{name}[{key!r}]", value, key) for key in keys]
        self.names, self.tables, self.keys = zip(*slots, strict=True)
        self.values = list(map(operator.getitem, self.tables, self.keys))
        self.sizes = list(map(len, self.containers))

    def watch_size(self, name: str, container: Any) -> None:
        self.owners.append(name)
        self.containers.append(container)

    def changed(self) -> str | None:
        """The name of something that has changed. It runs at every call, so the usual case stays in C."""
        sizes = list(map(len, self.containers))
        if sizes != self.sizes:
            return self.owners[list(map(operator.eq, sizes, self.sizes)).index(False)]
        values = list(map(operator.getitem, self.tables, self.keys))
        if not all(map(operator.is_, values, self.values)):
            for name, now, before in zip(self.names, values, self.values, strict=True):
                if now is not before and not (isinstance(now, int | float | str) and now == before):
                    return name
        return None


class ValuesStayInTensors(TorchFunctionMode):
    """Refuses the ways to read a tensor that involve no operator, and so leave no trace in a recording."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            raise RunError(f"it reads a tensor's values in Python, by .{function.__name__}()")
        return function(*args, **kwargs or {})


@contextmanager
def no_global_draws() -> Iterator[None]:
    def generators() -> tuple[Any, ...]:
        _, keys, position, *_ = np.random.get_state()
        cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states = [state.tolist() for state in (torch.get_rng_state(), *cuda)]
        return random.getstate(), np.asarray(keys).tolist(), position, states

    before = generators()
    yield
    if generators() != before:
        raise RunError("it draws random numbers, which must arrive as tensors")


def expect_agreement(
    eager: Mapping[str, Tensor], compiled: Mapping[str, Tensor], before: Mapping[str, Tensor]
) -> None:
    """Compare results and state. `before` holds the state from which both started."""
    wanted, got, start = (
        {name: tensor.detach().double().nan_to_num(7e7, 8e8, -9e9) for name, tensor in side.items()}
        for side in (eager, compiled, before)
    )
    moved = {name: (wanted[name] - start[name]).norm() for name in start}
    # A parameter without a gradient, such as a bias before batch norm, moves by rounding alone. So each is
    # taken to have moved at least as far as the average one.
    sizes = {name: start[name].numel() for name in start if isinstance(compiled[name], nn.Parameter)}
    mean_square = sum(moved[name] ** 2 for name in sizes) / max(1, sum(sizes.values()))
    moved |= {name: moved[name].clamp(min=(mean_square * size) ** 0.5) for name, size in sizes.items()}
    for name, value in wanted.items():
        if name in moved:
            allowed = TOLERANCE * moved[name] + 1e-6 * value.norm()
        else:
            allowed = TOLERANCE * value.norm() + 1e-4  # a loss may cancel to nearly nothing
        if value.shape != got[name].shape or (value - got[name]).norm() > allowed:
            raise RunError(f"the build disagrees with eager PyTorch on {name}")
