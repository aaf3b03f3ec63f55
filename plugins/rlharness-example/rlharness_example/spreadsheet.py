import csv
from typing import Any

from rlharness import Logger, RunView


class Spreadsheet(Logger):
    """Leaves the metrics in the run's folder as metrics.csv."""

    def on_start(self, run: RunView) -> None:
        self.run = run

    def on_end(self, result: dict[str, Any]) -> None:
        columns = {key: None for line in self.run.metrics() for key in line}  # not every line has every one
        with (self.run.dir / "metrics.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(self.run.metrics())
