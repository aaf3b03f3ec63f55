"""From eager PyTorch to a native call. Every private API of the compiler is in this file."""

import operator
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rlharness.backends.rewrites import Replay
from rlharness.core.errors import RunError

aten = torch.ops.aten

Function = Callable[..., list[Tensor]]


class Recorder(TorchDispatchMode):
    """Writes down each operator that runs, those of backward passes included, as a graph.

    `make_fx` does the same, but takes two seconds to import, which a warm cache should not pay.
    """

    def __init__(self, known: Sequence[Tensor]) -> None:
        super().__init__()
        self.graph = fx.Graph()
        self.known = {id(tensor) for tensor in known}
        self.nodes: dict[int, tuple[fx.Node, Tensor]] = {}  # holding the tensor keeps its id unique
        self.arguments: list[Tensor] = []
        self.written: set[int] = set()  # addresses of storages

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # true would import dynamo

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.data_dependent_output in op.tags:
            raise RunError("it reads a tensor's value in Python, by .item() or in a condition")
        if torch.Tag.dynamic_output_shape in op.tags and not is_integer_indexing(op, args):
            raise RunError(f"the shape of the result of {op} depends on a tensor's values")
        if any(isinstance(value, torch.Generator) for value in kwargs.values()):
            raise RunError("it draws random numbers, which must arrive as tensors")
        if op is aten.lift_fresh.default:  # torch.tensor(...)
            literal = {"dtype": args[0].dtype, "device": args[0].device}
            self.bind(args[0], self.graph.call_function(torch.tensor, (args[0].tolist(),), literal))
            return args[0]
        if op is aten.native_batch_norm.default and args[3] is not None:
            op = (
                aten._native_batch_norm_legit.default
            )  # the same, but it declares that it writes its statistics
        given = dict(zip([argument.name for argument in op._schema.arguments], args, strict=False)) | kwargs
        for argument in op._schema.arguments:
            if argument.is_write:
                self.written.update(map(address, tree_leaves(given[argument.name])))
        node = self.graph.call_function(op, *tree_map_only(Tensor, self.node, (args, kwargs)))
        result = op(*args, **kwargs)
        self.bind(result, node)
        return result

    def bind(self, result: Any, node: fx.Node) -> None:
        if isinstance(result, Tensor):
            self.nodes[id(result)] = node, result
        elif isinstance(result, tuple | list):
            for index, item in enumerate(result):
                self.bind(item, self.graph.call_function(operator.getitem, (node, index)))

    def node(self, tensor: Tensor) -> fx.Node:
        """The node that stands for a tensor. A known tensor becomes an argument when it is first used."""
        if id(tensor) not in self.nodes:
            if id(tensor) not in self.known:
                raise RunError(f"it uses a {list(tensor.shape)} tensor that is no parameter, buffer or input")
            self.bind(tensor, self.graph.placeholder(f"argument_{len(self.arguments)}"))
            self.arguments.append(tensor)
        return self.nodes[id(tensor)][0]

    def finish(self, outputs: Sequence[Tensor]) -> None:
        self.graph.output([self.node(output) for output in outputs])

    def writes(self, tensor: Tensor) -> bool:
        return tensor.numel() > 0 and address(tensor) in self.written


def address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def is_integer_indexing(op: Any, args: Any) -> bool:
    return op is aten.index.Tensor and all(index is None or index.dtype != torch.bool for index in args[1])


def single(graph: fx.Graph) -> Function:
    """One pass through a graph. No result shares memory with an argument."""
    return lambda *arguments: [result.clone() for result in Replay(nn.Module(), graph=graph).run(*arguments)]


def can_loop(device: torch.device) -> bool:
    """Whether `looped` is known to build. Inductor in torch 2.11 fails on a loop that has results."""
    return device.type == "cpu" and torch.__version__ >= "2.13"


def looped(graph: fx.Graph, stacked: Sequence[int], written: Sequence[int]) -> Function:
    """A pass through a graph for each row of the `stacked` arguments, as one native loop."""
    from torch._higher_order_ops.scan import scan_op
    from torch.fx.experimental.proxy_tensor import make_fx

    def loop(*arguments: Tensor) -> list[Tensor]:
        if not written:  # scan needs something to carry
            return looped(graph, stacked, [len(arguments)])(*arguments, torch.zeros(()))
        fixed = [index for index in range(len(arguments)) if index not in (*written, *stacked)]
        order = [*written, *stacked, *fixed]
        layout: list[tuple[torch.dtype, torch.Size]] = []

        def body(*given: Tensor) -> list[Tensor]:
            values = dict(zip(order, given, strict=True))
            values |= {index: values[index].clone() for index in written}  # scan forbids writes
            results = single(graph)(*[values[index] for index in sorted(values)])
            layout[:] = [(result.dtype, result.shape) for result in results]
            return [*[values[index] for index in written], *pack(results)]

        with torch.fx.experimental.proxy_tensor.disable_proxy_modes_tracing():
            rows = [arguments[index][0] if index in stacked else arguments[index] for index in order]
            traced = make_fx(torch.func.functionalize(body))(*[torch.empty_like(row) for row in rows])
        carried, scanned, constant = ([arguments[i] for i in part] for part in (written, stacked, fixed))
        results = scan_op(traced, carried, scanned, tuple(constant))
        for tensor, final in zip(carried, results, strict=False):
            tensor.copy_(final)
        return unpack(results[len(carried) :], layout)

    return loop


def pack(tensors: Sequence[Tensor]) -> list[Tensor]:
    """One flat tensor for each dtype, because the loop pays a microsecond a pass for each result."""
    dtypes = dict.fromkeys(tensor.dtype for tensor in tensors)
    return [torch.cat([tensor.flatten() for tensor in tensors if tensor.dtype == dtype]) for dtype in dtypes]


def unpack(packs: Sequence[Tensor], layout: Sequence[tuple[torch.dtype, torch.Size]]) -> list[Tensor]:
    parts = {
        rows.dtype: iter(rows.split([shape.numel() for dtype, shape in layout if dtype == rows.dtype], 1))
        for rows in packs
    }
    pieces = [(next(parts[dtype]), shape) for dtype, shape in layout]
    return [piece.reshape(piece.shape[0], *shape).contiguous() for piece, shape in pieces]


class Program(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, arguments: list[Tensor]) -> list[Tensor]:
        return self.function(*arguments)


def build(function: Function, examples: list[Tensor], stacked: Sequence[int], path: Path) -> None:
    """Compile with AOTInductor. The `stacked` arguments may later have any one length."""
    length = torch.export.Dim("length")
    shapes = [{0: length} if index in stacked else None for index in range(len(examples))]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(Program(function), (examples,), dynamic_shapes=(shapes,), strict=False)
        options = {"deterministic": torch.are_deterministic_algorithms_enabled()}
        torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=options)


def load(path: Path) -> Callable[[list[Tensor]], list[Tensor]]:
    """The built function. It checks nothing: a wrong shape, dtype or stride gives wrong numbers."""
    return torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, -1).run


def compiler() -> str:
    """The C++ compiler that Inductor will call."""
    return os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")
