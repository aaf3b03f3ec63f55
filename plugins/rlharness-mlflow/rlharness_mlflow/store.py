"""All that calls MLflow."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from sqlalchemy import URL, make_url

IDENTITY = "rlharness.identity"
BATCH = 1000  # metrics, the most that MLflow writes in one transaction


class Store:
    def __init__(self, experiment: str) -> None:
        """No option says where it is: a stranger's config must not choose where files and tokens go."""
        local = URL.create("sqlite", database=str(Path("outputs/mlflow.db").absolute())).render_as_string()
        if not (uri := os.environ.get("MLFLOW_TRACKING_URI") or local).startswith("sqlite:"):
            self.connect(uri, experiment, artifacts=None)
            return
        file = Path(make_url(uri).database or "").absolute()
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):  # the runs of a sweep would all create the tables at once
            self.connect(uri, experiment, file.with_name(f"{file.stem}-artifacts").as_uri())

    def connect(self, uri: str, name: str, artifacts: str | None) -> None:
        self.client = client = MlflowClient(uri)
        known = client.get_experiment_by_name(name)
        self.experiment = known.experiment_id if known else client.create_experiment(name, artifacts)

    def entry(self, identity: str, name: str, params: Mapping[str, str], tags: Mapping[str, str]) -> "Entry":
        """The one with this identity, or else a new one."""
        client = self.client
        found = client.search_runs([self.experiment], f"tags.`{IDENTITY}` = '{identity}'")
        run = (
            found[0]
            if found
            else client.create_run(self.experiment, tags={IDENTITY: identity}, run_name=name)
        )
        new = [Param(key, value) for key, value in params.items() if key not in run.data.params]
        client.log_batch(run.info.run_id, params=new, tags=[RunTag(*tag) for tag in tags.items()])
        client.update_run(run.info.run_id, "RUNNING")
        return Entry(client, run.info.run_id, run.data.metrics.get("iteration", 0))


class Entry:
    def __init__(self, client: MlflowClient, run_id: str, iteration: float) -> None:
        self.client, self.id, self.iteration = client, run_id, iteration

    def add(self, lines: Iterable[dict[str, Any]]) -> None:
        """Those that it lacks. A line is never split, so that a kill leaves none in part."""
        batch: list[Metric] = []
        for line in (line for line in lines if line["iteration"] > self.iteration):
            if len(batch) + len(line) > BATCH:
                self.client.log_batch(self.id, batch)
                batch = []
            batch += metrics(line["step"], {key: value for key, value in line.items() if key != "step"})
        self.client.log_batch(self.id, batch)

    def add_numbers(self, step: int, numbers: Mapping[str, float]) -> None:
        self.client.log_batch(self.id, metrics(step, numbers))

    def close(self, status: str, tags: Mapping[str, str], root: Path, files: Iterable[Path]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(*tag) for tag in tags.items()])
        for file in filter(Path.is_file, files):
            self.client.log_artifact(
                self.id, str(file), "/".join(file.parent.relative_to(root).parts) or None
            )
        self.client.set_terminated(self.id, status)


def metrics(step: int, numbers: Mapping[str, float]) -> list[Metric]:
    return [Metric(key, value, int(1000 * time.time()), step) for key, value in numbers.items()]
