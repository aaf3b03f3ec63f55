"""An agent's step on NumPy arrays. One call of ONNX Runtime is far quicker than PyTorch."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.backends.guards import AttributeWatch
from rlharness.core import tree
from rlharness.core.agent import Agent
from rlharness.core.errors import describe
from rlharness.core.sessions import onnx_session
from rlharness.core.tree import Batch, Tree
from rlharness.export.policy import decide

log = logging.getLogger(__name__)

OPSET = 17
FEW = 64  # rows, for which a second thread costs more than it saves


def as_tensors(arrays: Tree, device: torch.device) -> Tree:
    return tree.apply(lambda leaf: torch.from_numpy(leaf).to(device), arrays)


def as_arrays(tensors: Tree) -> Tree:
    return tree.apply(lambda leaf: leaf.numpy(force=True), tensors)


class Runtime:
    """`decide`, by a graph where that is sure to agree with the module, and by the module elsewhere."""

    def __init__(self, agent: Agent, device: torch.device) -> None:
        self.agent, self.device = agent, device
        self.may_trace = agent.compiles and device.type == "cpu"  # such an agent has no branch to bake in
        self.watch: Watch | None = None
        self.graphs: dict[object, Callable[[Batch], Batch]] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"watch": None, "graphs": {}}  # a copy has other memory to bind

    def __call__(self, seen: Batch) -> Batch:
        if not self.may_trace or self.agent.training:
            return self.eagerly(seen)
        if self.watch is None or self.watch.changed():
            self.watch, self.graphs = Watch(self.agent), {}
        if any(self.watch.hooks):
            return self.eagerly(seen)
        threads = 1 if len(seen["is_first"]) <= FEW else torch.get_num_threads()
        if (key := (threads, len(seen), *seen["info"])) not in self.graphs:
            self.graphs[key] = self.checked_graph(seen, self.watch.weights, threads)
        return self.graphs[key](seen)

    def eagerly(self, seen: Batch) -> Batch:
        with torch.no_grad():
            return as_arrays(decide(self.agent, as_tensors(seen, self.device)))

    def checked_graph(
        self, seen: Batch, weights: dict[str, Tensor], threads: int
    ) -> Callable[[Batch], Batch]:
        # It is traced on two rows, because a tracer takes a batch axis of one to be fixed.
        one, two, three = (tree.apply(itemgetter([0, -1, 0][:rows]), seen) for rows in (1, 2, 3))
        try:
            if any(module.training for module in self.agent.modules()):
                raise ValueError("a part of it is in train mode")
            graph = Graph(onnx_session(traced(self.agent, two), threads), weights, self.eagerly(two))
            for batch in (one, three):
                for ours, theirs in zip(*map(tree.leaves, (graph(batch), self.eagerly(batch))), strict=True):
                    if ours.dtype.kind == "f" and not np.allclose(ours, theirs, 1e-4, 1e-4):
                        raise ValueError("the graph disagrees with the module")
        except Exception as error:
            log.debug("The agent runs in PyTorch, not in ONNX Runtime: %s", describe(error))
            return self.eagerly
        return graph


class Watch:
    """Notices the changes to an agent that a graph would miss: all but those to a tensor's values."""

    def __init__(self, agent: Agent) -> None:
        self.attributes = AttributeWatch(agent)
        self.weights: dict[str, Tensor] = dict(
            [*agent.named_parameters("agent"), *agent.named_buffers("agent")]
        )
        self.addresses = list(map(Tensor.data_ptr, self.weights.values()))
        self.hooks = [it for part in agent.modules() for it in (part._forward_hooks, part._forward_pre_hooks)]

    def changed(self) -> bool:
        return bool(self.attributes.changed()) or self.addresses != list(
            map(Tensor.data_ptr, self.weights.values())
        )


class Graph:
    """The weights are inputs of the graph, bound to the agent's own memory, so it follows training."""

    def __init__(self, session: Any, weights: dict[str, Tensor], like: Batch) -> None:
        """`like` is an example of the result."""
        self.session, self.binding, self.like, self.rows = session, session.io_binding(), like, 0
        self.used = {it.name for it in session.get_inputs()}
        self.weights = {name: tensor.detach().numpy() for name, tensor in weights.items()}
        self.bind_inputs(self.weights)

    def __call__(self, seen: Batch) -> Batch:
        if len(seen["is_first"]) != self.rows:
            self.resize(seen)
        for slot, array in zip(self.inputs, tree.leaves(seen), strict=True):
            slot[...] = array
        self.session.run_with_iobinding(self.binding)
        return tree.rebuild(self.like, map(np.ndarray.copy, self.outputs))

    def resize(self, seen: Batch) -> None:
        self.rows = len(seen["is_first"])
        self.inputs: list[np.ndarray] = [np.empty(leaf.shape, leaf.dtype) for leaf in tree.leaves(seen)]
        self.outputs: list[np.ndarray] = [
            np.empty((self.rows, *it.shape[1:]), it.dtype) for it in tree.leaves(self.like)
        ]
        self.bind_inputs({f"in{index}": slot for index, slot in enumerate(self.inputs)})
        for output, slot in zip(self.session.get_outputs(), self.outputs, strict=True):
            self.binding.bind_output(output.name, "cpu", 0, slot.dtype, slot.shape, slot.ctypes.data)

    def bind_inputs(self, arrays: dict[str, np.ndarray]) -> None:
        for name in self.used & arrays.keys():
            if not (array := arrays[name]).flags.c_contiguous:
                raise ValueError(f"{name} is not contiguous")
            self.binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)


class Flat(nn.Module):
    def __init__(self, agent: Agent, like: Batch) -> None:
        super().__init__()
        self.agent, self.like, self.training = agent, like, False

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tree.leaves(decide(self.agent, tree.rebuild(self.like, iter(tensors)))))


def traced(agent: Agent, seen: Batch) -> bytes:
    example = tuple(map(torch.from_numpy, tree.leaves(seen)))
    names, buffer = [f"in{index}" for index in range(len(example))], io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), all_persistent(agent):
        torch.onnx.export(
            Flat(agent, seen),
            example,
            buffer,  # type: ignore[arg-type]
            input_names=names,
            dynamic_axes={name: {0: "batch"} for name in names},
            opset_version=OPSET,
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    return buffer.getvalue()


@contextmanager
def all_persistent(agent: Agent) -> Iterator[None]:
    """The tracer makes a constant of any buffer that is not in the state_dict."""
    left_out = {module: module._non_persistent_buffers_set for module in agent.modules()}
    for module in left_out:
        module._non_persistent_buffers_set = set()
    try:
        yield
    finally:
        for module, names in left_out.items():
            module._non_persistent_buffers_set = names
