"""The backend contract: where and how a step runs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import torch
from torch import Tensor

from rlharness.core import machine, tree
from rlharness.core.errors import RunError
from rlharness.core.options import option
from rlharness.core.settings import pin_settings, preserved_settings
from rlharness.core.tree import Tree

Step = Callable[[Tree], Tree]
Between = Callable[[int, Tree], None]
Interleaved = Callable[[Tree, Between], Tree]

GROUP_BYTES = 2**24  # of the batches that one call of a repeated step gets


@dataclass(frozen=True)
class BackendConfig:
    compile: bool | Literal["auto"] = option(
        "auto", help="Run steps as native code. auto: when a compiler exists and the run repays the build."
    )
    threads: int = option(1, at_least=1, at_most=1024, help="CPU threads. The count changes the bits.")
    deterministic: bool = option(True, help="Refuse kernels whose results vary from run to run.")


class Backend:
    """Runs steps. A step is a method of an `nn.Module` that takes one tree of tensors and returns one.

    This base class runs them eagerly on the CPU. To be compiled, a step follows three rules:

    1. All state lives in parameters and buffers, and is updated in place.
    2. Noise and scheduled values arrive as tensors.
    3. No Python branch on a tensor's value, no `.item()`, and fixed shapes.
    """

    def __init__(self, config: Any) -> None:
        self.config = config
        self.device = torch.device("cpu")
        self.build_seconds = 0.0
        self.building = False  # while a step is recorded or built, when no value may be read
        self.stretch: object = None

    @classmethod
    def compile_obstacle(cls) -> str | None:
        """Why this backend cannot compile on this machine, or None if it can."""
        return "this backend only runs eagerly"

    def describe(self) -> dict[str, Any]:
        """What the bits depend on, for the manifest."""
        return machine.hardware(self.device) | {
            "threads": self.config.threads,
            "compile": self.config.compile,
        }

    def free_memory(self) -> int:
        return machine.free_memory(self.device)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Apply the process-wide settings that the bits depend on, and put the old ones back after."""
        with preserved_settings():
            pin_settings(self.config.threads, self.config.deterministic)
            machine.reuse_freed_memory()
            yield

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """A stretch in which only steps touch their owners, so that a guard needs to look just once."""
        self.stretch = object()
        try:
            yield
        finally:
            self.stretch = None

    def once(self, step: Step) -> Step:
        """`step`, ready to be called again and again with inputs of one shape."""
        return step

    def repeat(self, step: Step) -> Step:
        """A function that runs `step` along the first axis of its input, and stacks the results."""
        return repeat_eagerly(step)

    def interleave(self, step: Step, key: str) -> Interleaved:
        """As `repeat`, for an input whose rows become known one by one, and may be on the CPU.

        After each pass it calls `between` with the index and, as arrays, the result under `key`. That may
        write the next row of the input.
        """
        return interleave_eagerly(self.once(step), key, self.device)


def interleave_eagerly(step: Step, key: str, device: torch.device) -> Interleaved:
    def interleaved(inputs: Tree, between: Between) -> Tree:
        def one(row: Tree) -> Tree:
            results = step(row if device.type == "cpu" else tree.apply(lambda leaf: leaf.to(device), row))
            between(next(indices), tree.apply(lambda leaf: leaf.numpy(force=True), results[key]))
            return results

        indices = itertools.count()
        return repeat_eagerly(one)(inputs)

    return interleaved


def repeat_eagerly(step: Step) -> Step:
    def stack(values: Sequence[Any]) -> Tensor:
        if isinstance(values[0], Tensor):
            return torch.stack(list(values))
        if isinstance(values[0], Real):
            return torch.tensor(values)
        name = getattr(step, "__qualname__", "A step")
        raise RunError(
            f"{name} must return a dict of tensors or numbers, but gave {type(values[0]).__name__}."
        )

    def repeated(inputs: Tree) -> Tree:
        # In blocks, because thousands of small live tensors set off full garbage collections.
        blocks = [tree.join(list(map(step, tree.unbind(block))), stack) for block in tree.split(inputs, 64)]
        return tree.concatenate(blocks)

    return repeated
