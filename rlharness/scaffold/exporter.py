"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

import io
from dataclasses import dataclass
from pathlib import Path

import torch

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.ExporterConfig):
    freeze: bool = rlharness.option(True, help="Fold the weights into the graph, as constants.")


class ExampleExporter(rlharness.Exporter):
    """A frozen trace. rlharness publishes the file only if what `load` gives acts as the agent does."""

    suffix = ".ts"

    def write(self, graph: rlharness.Graph, path: Path) -> None:
        module = torch.jit.trace(graph.module, graph.example, check_trace=False).eval()
        archive = io.BytesIO()  # a file's name would go into the archive
        torch.jit.save(
            torch.jit.freeze(module) if self.config.freeze else module, archive, graph.card.to_extra_files()
        )
        path.write_bytes(archive.getvalue())

    def load(self, path: Path) -> rlharness.Call:
        module = torch.jit.load(io.BytesIO(path.read_bytes()))
        return lambda inputs: [it.numpy(force=True) for it in module(*map(torch.tensor, inputs.values()))]


@rlharness.hookimpl
def rlharness_exporters() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleExporter)]
