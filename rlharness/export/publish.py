"""Writes each model file, loads it back, and publishes it only if it passes its trials."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from rlharness.core.card import Card
from rlharness.core.errors import RunError, describe
from rlharness.core.exporter import Graph
from rlharness.core.files import publish, published
from rlharness.core.hooks import Choice
from rlharness.export.reference import reference, reference_of
from rlharness.export.roundtrip import MismatchError, Rounding, compare
from rlharness.export.trials import Trial

Check = dict[str, Any]


class Subject(NamedTuple):
    """The first `trials` are on usual inputs."""

    graph: Graph
    trials: Callable[[], Iterator[Trial]]


class Outcome(NamedTuple):
    checks: dict[str, Check]  # by exporter
    files: list[Path]  # the models that were published
    references: list[Path]
    step: int | None

    def expect_passed(self) -> list[Path]:
        for name, check in self.checks.items():
            if not check["passed"]:
                raise RunError(f"the {name} file was not written: {check['reason']}")
        return self.files


def export(subject: Subject, targets: Mapping[Path, Choice]) -> Outcome:
    checks = {choice.name: export_file(subject, choice, path) for path, choice in targets.items()}
    files = [path for path, choice in targets.items() if checks[choice.name]["passed"]]
    graph = subject.graph
    calls = reference(subject.trials(), graph.module, graph.card.outputs) if files else b""
    for path in files:
        publish(reference_of(path), calls)
    return Outcome(checks, files, list(map(reference_of, files)), graph.card.step)


def export_file(subject: Subject, choice: Choice, path: Path) -> Check:
    graph = subject.graph
    try:
        with traceable(), published(path) as draft:
            Card.from_metadata(graph.card.to_metadata())  # as a server will read it
            exporter = choice.cls(choice.options)
            exporter.write(graph, draft)
            error = compare(
                exporter.load(draft), subject.trials(), Rounding(graph.module, graph.card.outputs)
            )
        return {"passed": True, "max_error": error}
    except Exception as error:
        size = error.error if isinstance(error, MismatchError) else None
        return {"passed": False, "max_error": size, "reason": describe(error)[:500]}


@contextmanager
def traceable() -> Iterator[None]:
    """The fused kernels of torch's transformer layers have no form in ONNX."""
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        # The tracers warn that they are deprecated, and of branches, which the trials are there to catch.
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
