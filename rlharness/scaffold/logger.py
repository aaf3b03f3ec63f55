"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from dataclasses import dataclass
from typing import Any

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.LoggerConfig):
    minutes: float = rlharness.option(60.0, above=0, help="Stop the run after this much training.")


class ExampleLogger(rlharness.Logger):
    """Notes each score in the run's folder, and keeps to a time budget."""

    def on_start(self, run: rlharness.RunView) -> None:
        self.notes = run.dir / "scores.txt"

    def on_metrics(self, metrics: dict[str, Any]) -> None:
        if metrics["seconds"] > 60 * self.config.minutes:
            self.stop("its time is up")

    def on_evaluation(self, step: int, score: dict[str, Any]) -> None:
        with self.notes.open("a") as file:
            print(step, score["mean"], file=file)


@rlharness.hookimpl
def rlharness_loggers() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleLogger)]
