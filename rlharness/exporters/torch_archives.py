"""PyTorch's own two formats. Both hold code, so load only a file that you trust."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from rlharness.core.card import Arrays, Call, Card, argument_names
from rlharness.core.exporter import Exporter, Graph


class TorchScript(Exporter):
    """TorchScript, for torch.jit.load and LibTorch."""

    suffix = ".pt"

    def write(self, graph: Graph, path: Path) -> None:
        guarded = torch.jit.trace_module(Holder(graph.module), {"traced": graph.example}, check_trace=False)
        guarded.define(guard(graph.card))
        archive = io.BytesIO()
        torch.jit.save(guarded, archive, graph.card.to_extra_files())
        with zipfile.ZipFile(archive) as source, zipfile.ZipFile(path, "w") as target:
            for member in source.infolist():
                if not member.filename.endswith(".debug_pkl"):  # they hold local paths
                    target.writestr(zipfile.ZipInfo(member.filename), source.read(member))

    def load(self, path: Path) -> Call:
        return on_arrays(torch.jit.load(io.BytesIO(path.read_bytes())))


class Holder(torch.nn.Module):
    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module, self.training = module, False

    def traced(self, *tensors: torch.Tensor) -> Any:
        return self.module(*tensors)


def guard(card: Card) -> str:
    """The source of `forward`. A trace alone would reshape an image with swapped axes, and answer it."""
    names, lines = argument_names(card), []
    for name, port in zip(names, card.inputs, strict=True):
        wrong = [f"{name}.dim() != {len(port.shape)}"]
        wrong += [f"{name}.size({axis}) != {it}" for axis, it in enumerate(port.shape) if isinstance(it, int)]
        wrong += [f"{name}.is_floating_point() != {'float' in port.dtype}"]
        message = ascii(f"{name} must be {port.form}")
        lines += [f"if {' or '.join(wrong)}:", f"    raise ValueError({message})"]
    given = [f"{name}.to(torch.{port.dtype})" for name, port in zip(names, card.inputs, strict=True)]
    lines += [f"return self.traced({', '.join(given)})"]
    return "\n    ".join([f"def forward(self, {', '.join(names)}):", *lines, ""])


class ExportedProgram(Exporter):
    """A program of torch.export, for torch.export.load, AOTInductor and ExecuTorch."""

    suffix = ".pt2"

    def write(self, graph: Graph, path: Path) -> None:
        free = [
            {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(port.shape) if isinstance(size, str)}
            for port in graph.card.inputs
        ]
        program = torch.export.export(
            graph.module, graph.example, dynamic_shapes=(tuple(free),), strict=False
        )
        for module in program.graph_module.modules():
            for node in module.graph.nodes:
                node.meta.pop("stack_trace", None)  # it holds local paths
        archive = io.BytesIO()  # a file's name would go into the archive
        torch.export.save(program, archive, extra_files=graph.card.to_extra_files())
        path.write_bytes(archive.getvalue())

    def load(self, path: Path) -> Call:
        return on_arrays(torch.export.load(io.BytesIO(path.read_bytes())).module())


def on_arrays(module: Any) -> Call:
    def call(inputs: Arrays) -> list[Any]:
        with torch.no_grad():
            return [tensor.numpy() for tensor in module(*map(torch.tensor, inputs.values()))]

    return call
