"""The logger contract: watch a run, and perhaps stop it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class LoggerConfig:
    """Each option is set as logger.NAME.OPTION."""


@dataclass(frozen=True)
class RunView:
    """What a logger knows of a run."""

    dir: Path
    config: dict[str, Any]  # as in config.yaml
    manifest: dict[str, Any]  # as in manifest.json
    step: int  # where training goes on from: 0, unless the run is resumed
    metrics: Callable[[], Iterator[dict[str, Any]]]  # reads the lines of metrics.jsonl so far


class Logger:
    """Hears of a run between its iterations. It gets copies, and nothing that it does changes a bit.

    It is built before the run's folder is, so `__init__` is the place to raise InputError. It is in no
    checkpoint: after a resume, `on_start` can catch up from `run.metrics()`.
    """

    stop_reason: str | None = None

    def __init__(self, config: Any) -> None:
        self.config = config

    def stop(self, reason: str) -> None:
        """End training before the next iteration. The run is then saved, evaluated and exported as usual."""
        self.stop_reason = str(reason) or "it gave no reason"

    def on_start(self, run: RunView) -> None:
        """Training starts, or is resumed. Steps past `run.step` that were heard before will come again."""

    def on_metrics(self, metrics: dict[str, Any]) -> None:
        """An iteration has ended, with this line of metrics.jsonl."""

    def on_evaluation(self, step: int, score: dict[str, Any]) -> None:
        """For `eval.every`, and at the end. `score` is like `eval` in result.json."""

    def on_checkpoint(self, step: int, path: Path) -> None:
        """The file is whole. A later checkpoint may remove it."""

    def on_end(self, result: dict[str, Any]) -> None:
        """The run has finished, failed or been interrupted, and this is in result.json."""
