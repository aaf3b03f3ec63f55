"""From eager PyTorch to a native call. Every private API of the compiler is in this file."""

import ctypes
import operator
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from rlharness.backends.rewrites import Replay
from rlharness.core.errors import RunError

aten = torch.ops.aten

Function = Callable[..., list[Tensor]]

KERNEL_HEADER = "#include <torch/csrc/inductor/cpp_prefix.h>\n"


class Recorder(TorchDispatchMode):
    """Writes down each operator that runs, those of backward passes included, as a graph.

    `make_fx` does the same, but takes two seconds to import, which a warm cache should not pay.
    """

    def __init__(self, known: Sequence[Tensor]) -> None:
        super().__init__()
        self.graph = fx.Graph()
        self.known = {id(tensor) for tensor in known}
        self.nodes = WeakTensorKeyDictionary()  # or else all that a step works out would be in memory at once
        self.arguments: list[Tensor] = []
        self.literals: list[Any] = []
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
            self.bind(args[0], self.literal(args[0]))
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

    def literal(self, tensor: Tensor) -> fx.Node:
        """One number is built in. More are an argument, since a captured loop holds no constants."""
        self.literals.append(values := tensor.tolist())
        if tensor.ndim == 0:
            return self.graph.call_function(
                torch.full, ((), values), {"dtype": tensor.dtype, "device": tensor.device}
            )
        self.known.add(id(constant := tensor.clone()))
        return self.graph.call_function(aten.clone.default, (self.node(constant),))

    def bind(self, result: Any, node: fx.Node) -> None:
        if isinstance(result, Tensor):
            self.nodes[result] = node
        elif isinstance(result, tuple | list):
            for index, item in enumerate(result):
                self.bind(item, self.graph.call_function(operator.getitem, (node, index)))

    def node(self, tensor: Tensor) -> fx.Node:
        """The node that stands for a tensor. A known tensor becomes an argument when it is first used."""
        if tensor not in self.nodes:
            if id(tensor) not in self.known:
                raise RunError(f"it uses a {list(tensor.shape)} tensor that is no parameter, buffer or input")
            self.bind(tensor, self.graph.placeholder(f"argument_{len(self.arguments)}"))
            self.arguments.append(tensor)
        return self.nodes[tensor]

    def finish(self, outputs: Sequence[Tensor]) -> None:
        self.graph.output([self.node(output) for output in outputs])

    def writes(self, tensor: Tensor) -> bool:
        return tensor.numel() > 0 and address(tensor) in self.written


def address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def is_integer_indexing(op: Any, args: Any) -> bool:
    return op is aten.index.Tensor and all(index is None or index.dtype != torch.bool for index in args[1])


def traced(graph: fx.Graph) -> Function:
    """One pass through a graph. Each result is contiguous, and shares no memory with an argument."""

    def function(*arguments: Tensor) -> list[Tensor]:
        results = Replay(graph).run(*arguments)
        return [result.clone(memory_format=torch.contiguous_format) for result in results]

    return function


@contextmanager
def inductor(scratch: Path) -> Iterator[None]:
    """Inductor with our settings. It keeps its files in `scratch`, as it would never delete them."""
    from torch._inductor import config
    from torch._inductor.runtime.cache_dir_utils import temporary_cache_dir

    settings = {
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "cpp.enable_floating_point_contract_flag": "fast",
        "cpp.vec_isa_ok": True,  # or it compiles and runs a test program for each instruction set
        "pattern_matcher": False,  # which takes seconds to set up, and undoes our rewrites
        "compile_threads": 1,
        "fx_graph_cache": False,
        "graph_partition": False,
        "size_asserts": False,
        "alignment_asserts": False,
    }
    quiet = warnings.catch_warnings(action="ignore")
    with torch.no_grad(), quiet, config.patch(settings), temporary_cache_dir(str(scratch)):
        yield


def lower(function: Function, examples: Sequence[Tensor]) -> str:
    """Inductor's Python module for a function: C++ kernels in strings, and a `call` that runs them."""
    from torch._functorch import config
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.utils import get_code
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(function, tracing_mode="fake")(*examples)
    with config.patch(enable_autograd_cache=False):
        return "".join(get_code(compile_fx, graph, list(examples)))


def cpp_command(source: Path, header: Path | None = None) -> tuple[list[str], Path]:
    """How to compile a library of kernels with its `header`, or a header alone, and what that makes."""
    from torch._inductor.cpp_builder import CppBuilder, CppTorchDeviceOptions
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    options = CppTorchDeviceOptions(
        pick_vec_isa(), device_type="cpu", extra_flags=["-w"], precompiling=header is None
    )
    options.precompiled_header = str(header) if header else None
    builder = CppBuilder(source.name, str(source), options, str(source.parent))
    return shlex.split(builder.get_command_line()), Path(builder.get_target_file_path())


class Forward(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, arguments: list[Tensor]) -> list[Tensor]:
        return self.function(*arguments)


def package(function: Function, examples: list[Tensor], path: Path) -> None:
    """Compile with AOTInductor."""
    program = torch.export.export(Forward(function), (examples,), strict=False)
    torch._inductor.aoti_compile_and_package(program, package_path=str(path))


def load_package(path: Path) -> Callable[[list[Tensor]], list[Tensor]]:
    return torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, -1).run


def sgemm_address() -> int | None:
    """Of the BLAS routine by which torch multiplies float32 matrices, if its library shows it."""
    routine = getattr(ctypes.CDLL(torch._C.__file__), "sgemm_", None)
    return routine and ctypes.cast(routine, ctypes.c_void_p).value


def compiler() -> str:
    """The C++ compiler that Inductor will call."""
    return os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")
