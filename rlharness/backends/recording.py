"""A trial run of a step, which shows what it computes and that it keeps the rules for compiled steps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, fx, nn

from rlharness.backends.guards import AttributeWatch, ValuesStayInTensors, no_global_draws
from rlharness.backends.native import Recorder
from rlharness.core import tree
from rlharness.core.backend import Step
from rlharness.core.errors import RunError
from rlharness.core.modules import registered
from rlharness.core.tree import Tree


@dataclass(frozen=True)
class Recording:
    """The graph takes tensors like `inputs`, and then `state`. It returns tensors like `results`."""

    graph: fx.Graph
    inputs: list[Tensor]
    state: list[Tensor]
    results: list[Tensor]
    outputs: Tree  # the structure of the results
    text: str  # all that a build depends on: operators, constants, and the layout of each argument


def record(step: Step, owner: nn.Module, inputs: Tree) -> Recording:
    """Run `step` without lasting effect."""
    first, second = (record_once(step, owner, inputs) for _ in range(2))
    if first.text != second.text:
        raise RunError("it runs other operations or constants at each call")
    return first


def record_once(step: Step, owner: nn.Module, inputs: Tree) -> Recording:
    inputs = tree.apply(lambda leaf: leaf.clone(memory_format=torch.contiguous_format), inputs)
    flat, state, watch = tree.leaves(inputs), registered(owner), AttributeWatch(owner)
    recorder = Recorder([*flat, *state.values()])
    for leaf in flat:
        recorder.node(leaf)
    with undone(state), no_global_draws(), ValuesStayInTensors(), recorder:
        outputs = step(inputs)
    if name := watch.changed():
        raise RunError(f"it changes {name}. Keep state in buffers, and update them in place")
    if any(map(recorder.writes, flat)):
        raise RunError("it writes to its input")
    recorder.finish(tree.leaves(outputs))
    arguments = recorder.arguments
    return Recording(
        recorder.graph,
        list(map(blank, flat)),
        arguments[len(flat) :],
        list(map(blank, tree.leaves(outputs))),
        tree.apply(lambda _: None, outputs),
        f"{recorder.graph}\n{list(map(layout, arguments))}\n{recorder.literals}",
    )


def layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.device.type, tensor.shape, tensor.stride()


def blank(tensor: Tensor) -> Tensor:
    """A contiguous tensor of this kind. A large one takes no memory until it is written."""
    return tensor.new_empty(tensor.shape)


@contextmanager
def undone(state: Mapping[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    """Yield copies of the tensors, and put their values back afterwards."""
    before = copies(state)
    try:
        yield before
    finally:
        for name, tensor in state.items():
            tensor.detach().copy_(before[name])


def copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}
