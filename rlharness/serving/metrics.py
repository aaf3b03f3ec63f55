"""Prometheus metrics. With several workers, each writes to a shared folder, and any reports the sum."""

import functools
import os
from typing import Any

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, multiprocess

from rlharness.serving.messages import Reply

FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the library reads it when it is imported
BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        own: Any = None if FOLDER in os.environ else self.registry
        requests = Counter("rlharness_requests", "Requests for actions.", ["model", "status"], registry=own)
        rows = Counter("rlharness_rows", "Observations that were answered.", ["model"], registry=own)
        seconds = Histogram(
            "rlharness_request_seconds",
            "From a request's head to its answer.",
            ["model"],
            registry=own,
            buckets=BUCKETS,
        )
        # Looking up labels takes longer than counting.
        self.series = functools.cache(
            lambda model, status: (requests.labels(model, status), rows.labels(model), seconds.labels(model))
        )
        if own:
            ProcessCollector(registry=own)
        else:
            multiprocess.MultiProcessCollector(self.registry)

    def count(self, model: str, status: int, rows: int, seconds: float) -> None:
        requests, answered, times = self.series(model, status)
        requests.inc()
        answered.inc(rows)
        times.observe(seconds)

    def report(self) -> Reply:
        kind = b"text/plain; version=0.0.4; charset=utf-8"
        return Reply(prometheus_client.generate_latest(self.registry), ((b"content-type", kind),))
