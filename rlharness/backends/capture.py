"""Inductor's calls for a step, written down once as a C++ loop: on a CPU, what a graph is on a GPU.

Inductor's own caller makes a tensor for each intermediate value at each call, which in a small network
takes longer than the arithmetic. Here each value has a fixed place in one workspace.
"""

import ast
import math
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from rlharness.backends.recording import Recording

CACHE_LINE = 64

# `slots` holds the addresses of the inputs, the state, the results, the workspace and sgemm. Each pass takes
# the next row of the inputs and of the results.
LOOP = """
extern "C" const char* run(char** slots, int64_t row, int64_t end) try {{
    auto sgemm = (void (*)(const char*, const char*, const int&, const int&, const int&, const float&,
        void*, const int&, void*, const int&, const float&, void*, const int&)) slots[{sgemm}];
    for (; row < end; ++row) {{
        {calls}
    }}
    return nullptr;
}} catch (const std::exception& error) {{
    static thread_local std::string message;
    return (message = error.what()).c_str();
}}
extern "C" int64_t workspace_bytes() {{ return {size}; }}
"""


class Place(NamedTuple):
    """What stands for a tensor while the calls are written down."""

    address: str  # a C++ expression
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    def view(self, shape: tuple[int, ...], stride: tuple[int, ...], offset: int = 0) -> "Place":
        return Place(f"{self.address} + {offset * self.dtype.itemsize}", self.dtype, shape, stride)

    def __str__(self) -> str:
        return self.address


class Capture:
    """Offers Inductor's module the names that it needs for kernels and products, and no others."""

    def __init__(self, workspace_slot: int) -> None:
        self.workspace_slot, self.size = workspace_slot, 0
        self.kernels: list[str] = []
        self.calls: list[str] = []

    def names(self) -> dict[str, Any]:
        dtypes = {name: it for name, it in vars(torch).items() if isinstance(it, torch.dtype)}
        return {
            "torch": SimpleNamespace(**dtypes),
            "async_compile": SimpleNamespace(cpp_pybinding=self.kernel),
            "extern_kernels": SimpleNamespace(mm=self.product, bmm=self.products),
            "empty_strided_cpu": self.allocate,
            "reinterpret_tensor": Place.view,
        }

    def allocate(self, shape: tuple[int, ...], stride: tuple[int, ...], dtype: torch.dtype) -> Place:
        place = Place(f"slots[{self.workspace_slot}] + {self.size}", dtype, shape, stride)
        size = torch.empty_strided(shape, stride, dtype=dtype, device="meta").untyped_storage().nbytes()
        self.size += (size // CACHE_LINE + 1) * CACHE_LINE
        return place

    def kernel(self, types: Sequence[str], source: str) -> Any:
        name = f"kernel_{len(self.kernels)}"
        self.kernels.append(re.sub(r"\bkernel\(", f"{name}(", source, count=1))

        def call(*arguments: Place | int) -> None:
            casts = (f"({kind})({argument})" for kind, argument in zip(types, arguments, strict=True))
            self.calls.append(f"{name}({', '.join(casts)});")

        return call

    def product(self, left: Place, right: Place, *, out: Place) -> None:
        """BLAS counts by columns, so it is asked for out.T = right.T @ left.T."""
        (rows, inner), columns = left.shape, right.shape[1]
        (a, a_step), (b, b_step), (c, c_step) = map(blas_form, (right, left, out))
        if c != "N":
            raise NotImplementedError
        operands = f"{right}, {a_step}, {left}, {b_step}, 0, {out}, {c_step}"
        self.calls.append(f'sgemm("{a}", "{b}", {columns}, {rows}, {inner}, 1, {operands});')

    def products(self, left: Place, right: Place, *, out: Place) -> None:
        start = len(self.calls)
        left, right, first = (
            Place(f"{it} + item * {it.stride[0] * it.dtype.itemsize}", it.dtype, it.shape[1:], it.stride[1:])
            for it in (left, right, out)
        )
        self.product(left, right, out=first)
        self.calls[start] = f"for (int64_t item = 0; item < {out.shape[0]}; ++item) {self.calls[start]}"

    def copy(self, source: Place, out: Place) -> None:
        if any(a != b and size > 1 for size, a, b in zip(out.shape, source.stride, out.stride, strict=True)):
            raise NotImplementedError
        self.calls.append(f"memcpy({out}, {source}, {math.prod(out.shape) * out.dtype.itemsize});")


def blas_form(matrix: Place) -> tuple[str, int]:
    """Whether BLAS must transpose a matrix, and the distance between its lines."""
    for form, order in (("N", 1), ("T", -1)):
        (lines, length), (distance, step) = matrix.shape[::order], matrix.stride[::order]
        is_regular = (step == 1 or length == 1) and (distance >= length or lines == 1)
        if is_regular and matrix.dtype == torch.float32 and lines * length:
            return form, distance if lines > 1 else length
    raise NotImplementedError


def capture(module: str, recording: Recording) -> str | None:
    """The C++ source, or None if the step needs any other operator of torch."""
    tensors = [*recording.inputs, *recording.state, *recording.results]
    state = range(len(recording.inputs), count := len(tensors) - len(recording.results))
    places = [
        Place(f"slots[{slot}] + row * {0 if slot in state else it.nbytes}", it.dtype, it.shape, it.stride())
        for slot, it in enumerate(tensors)
    ]
    calls = Capture(len(tensors))
    needed = [part for part in ast.parse(module).body if re.match(r"cpp_|def call\(", ast.unparse(part))]
    try:
        exec(compile(ast.Module(needed, []), "<inductor>", "exec"), names := calls.names())
        results = names["call"](places[:count]) if module else ()  # a step may have nothing to do
        for place, result in zip(places[count:], results, strict=True):
            calls.copy(result, place)
    except (NameError, AttributeError, TypeError, KeyError, ValueError, NotImplementedError):
        return None
    loop = LOOP.format(calls="\n        ".join(calls.calls), sgemm=len(tensors) + 1, size=calls.size)
    return "".join([*calls.kernels, loop])
