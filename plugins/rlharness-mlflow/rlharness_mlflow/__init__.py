"""`logger=mlflow`"""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rlharness import Logger, LoggerConfig, Plugin, RunView, hookimpl, option

RLHARNESS_API = 1

STATUSES = {"finished": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}
RECORDS = ("config.yaml", "manifest.json", "result.json")


@dataclass(frozen=True)
class MLflowConfig(LoggerConfig):
    experiment: str = option("rlharness", help="MLflow's name for a group of runs.")
    every: float = option(5.0, at_least=0, help="Seconds between two writes of the metrics.")
    models: bool = option(True, help="Keep a copy of the model files as artifacts.")


class MLflow(Logger):
    """Tracks the config, metrics, result and model files in MLflow. A resumed run goes on in its entry."""

    def __init__(self, config: MLflowConfig) -> None:
        super().__init__(config)
        # MLflow reads this when it is imported. That takes seconds, which only the runs that use it spend.
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        from rlharness_mlflow.store import Store

        self.store = Store(config.experiment)
        self.waiting: list[dict[str, Any]] = []
        self.last_write = time.monotonic()

    def on_start(self, run: RunView) -> None:
        self.dir = run.dir
        # After an inexact resume, steps that come again have other values, so they get a new entry.
        identity = json.dumps([str(run.dir), run.manifest["started"], run.manifest["inexact"]])
        params = dict(flattened(run.config))
        tags = {"rlharness.dir": str(run.dir), "rlharness.total_steps": params.pop("total_steps")}
        self.entry = self.store.entry(
            hashlib.sha256(identity.encode()).hexdigest(), run.dir.name, params, tags
        )
        self.entry.add(run.metrics())

    def on_metrics(self, metrics: dict[str, Any]) -> None:
        self.waiting.append(metrics)
        if time.monotonic() - self.last_write >= self.config.every:
            self.write()

    def write(self) -> None:
        self.entry.add(self.waiting)
        self.waiting, self.last_write = [], time.monotonic()

    def on_end(self, result: dict[str, Any]) -> None:
        self.write()
        score = {f"final_{key}": result["eval"][key] for key in ("mean", "std")} if result["eval"] else {}
        self.entry.add_numbers(result["steps"], score | {"steps_per_second": result["steps_per_second"]})
        files = [self.dir / name for name in RECORDS]
        files += sorted(self.dir.glob("export/*")) if self.config.models else []
        tags = {"rlharness.fingerprint": str(result["fingerprint"])}
        self.entry.close(STATUSES[result["status"]], tags, self.dir, files)


def flattened(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Two levels deep, because the keys below may have characters that MLflow refuses."""
    for section, values in config.items():
        is_section = isinstance(values, dict)
        options = {f"{section}.{key}": it for key, it in values.items()} if is_section else {section: values}
        yield from ((key, it if isinstance(it, str) else json.dumps(it)) for key, it in options.items())


@hookimpl
def rlharness_loggers() -> list[Plugin]:
    return [Plugin("mlflow", MLflowConfig, MLflow)]
