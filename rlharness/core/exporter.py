"""The exporter contract: how one kind of model file is written, and how its consumer would load it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from rlharness.core.card import Call, Card


@dataclass(frozen=True)
class ExporterConfig:
    """Each option is set as export.NAME."""


class Graph(NamedTuple):
    """`module` takes a tensor for each of `card.inputs`, and returns a tuple with one for each output."""

    module: nn.Module
    example: tuple[Tensor, ...]
    card: Card


class Exporter(ABC):
    """The harness checks each file through `load`, and only then gives it its name."""

    suffix: ClassVar[str]

    def __init__(self, config: Any) -> None:
        self.config = config

    @abstractmethod
    def write(self, graph: Graph, path: Path) -> None:
        """One file, which should hold `graph.card.to_metadata()`, and no time or local path."""

    @abstractmethod
    def load(self, path: Path) -> Call:
        """A function from NumPy arrays by name, in the order of the inputs, to the outputs."""
