"""An agent's step on NumPy arrays. On a few rows, one call of ONNX Runtime is far quicker than PyTorch."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.backends.guards import AttributeWatch
from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.errors import describe
from rlharness.core.tree import Batch, Tree
from rlharness.export.formats import OPSET, onnx_session

log = logging.getLogger(__name__)

FEW = 64


def decide(agent: Agent, seen: Batch) -> Batch:
    params, next_state = agent(
        seen["obs"], seen["state"], seen["is_first"], seen["info"], seen.get(masks.KEY)
    )
    return {
        "params": params,
        "next_state": next_state,
        "env_action": agent.head.to_env(agent.head.mode(params)),
    }


def as_tensors(arrays: Tree, device: torch.device) -> Tree:
    return tree.apply(lambda leaf: torch.from_numpy(leaf).to(device), arrays)


def as_arrays(tensors: Tree) -> Tree:
    return tree.apply(lambda leaf: leaf.numpy(force=True), tensors)


class Runtime:
    """`decide`, by a graph where that is sure to agree with the module, and by the module elsewhere."""

    def __init__(self, agent: Agent, device: torch.device) -> None:
        self.agent, self.device = agent, device
        self.may_trace = agent.compiles and device.type == "cpu"  # such an agent has no branch to bake in
        self.graphs: dict[object, Graph] = {}

    def __call__(self, seen: Batch) -> Batch:
        if not self.may_trace or self.agent.training or len(seen["is_first"]) > FEW:
            return self.eagerly(seen)
        graph = self.graphs.get(key := (len(seen), *seen["info"]))
        if graph is None or graph.is_stale():
            graph = self.graphs[key] = Graph(self.agent, self.eagerly)
        return graph(seen)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"graphs": {}}  # a copy has other memory to bind

    def eagerly(self, seen: Batch) -> Batch:
        with torch.no_grad():
            return as_arrays(decide(self.agent, as_tensors(seen, self.device)))


class Graph:
    """The weights are inputs of the graph, bound to the agent's own memory, so it follows training."""

    def __init__(self, agent: Agent, eagerly: Callable[[Batch], Batch]) -> None:
        self.agent, self.eagerly, self.watch = agent, eagerly, AttributeWatch(agent)
        named = [*agent.named_parameters("agent"), *agent.named_buffers("agent")]
        self.weights: dict[str, Tensor] = dict(named)
        self.addresses = list(map(Tensor.data_ptr, self.weights.values()))
        self.hooks = [
            it for module in agent.modules() for it in (module._forward_hooks, module._forward_pre_hooks)
        ]
        self.works, self.rows = not any(module.training for module in agent.modules()), 0
        self.inputs: list[np.ndarray] = []
        self.outputs: list[np.ndarray] = []

    def is_stale(self) -> bool:
        return bool(self.watch.changed()) or self.addresses != list(
            map(Tensor.data_ptr, self.weights.values())
        )

    def __call__(self, seen: Batch) -> Batch:
        if not self.works or any(self.hooks):
            return self.eagerly(seen)
        if len(seen["is_first"]) != self.rows:
            try:
                self.bind(seen)
            except Exception as error:
                log.debug("The agent runs in PyTorch, not in ONNX Runtime: %s", describe(error))
                self.works = False
                return self.eagerly(seen)
        for slot, array in zip(self.inputs, tree.leaves(seen), strict=True):
            slot[...] = array
        self.session.run_with_iobinding(self.binding)
        return tree.rebuild(self.structure, map(np.ndarray.copy, self.outputs))

    def bind(self, seen: Batch) -> None:
        """Set up for this number of rows, and compare with the module."""
        if not self.rows:
            self.session = onnx_session(traced(self.agent, seen))
        self.structure, self.rows = self.eagerly(seen), len(seen["is_first"])
        self.inputs = [leaf.copy() for leaf in tree.leaves(seen)]
        self.outputs = [np.empty(leaf.shape, leaf.dtype) for leaf in tree.leaves(self.structure)]
        arrays = {name: tensor.detach().numpy() for name, tensor in self.weights.items()}
        arrays |= {f"in{index}": slot for index, slot in enumerate(self.inputs)}
        self.binding, self.held = self.session.io_binding(), arrays
        for used in self.session.get_inputs():
            if not (array := arrays[used.name]).flags.c_contiguous:
                raise ValueError(f"{used.name} is not contiguous")
            self.binding.bind_input(used.name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        for output, slot in zip(self.session.get_outputs(), self.outputs, strict=True):
            self.binding.bind_output(output.name, "cpu", 0, slot.dtype, slot.shape, slot.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        for ours, theirs in zip(self.outputs, tree.leaves(self.structure), strict=True):
            if ours.dtype.kind == "f" and not np.allclose(ours, theirs, 1e-4, 1e-4):
                raise ValueError("the graph disagrees with the module")


class Flat(nn.Module):
    def __init__(self, agent: Agent, like: Batch) -> None:
        super().__init__()
        self.agent, self.like, self.training = agent, like, False

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(tree.leaves(decide(self.agent, tree.rebuild(self.like, iter(tensors)))))


def traced(agent: Agent, seen: Batch) -> bytes:
    # Two rows, because a tracer takes a batch axis of one to be fixed.
    example = tuple(torch.from_numpy(leaf[[0, -1]]) for leaf in tree.leaves(seen))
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
