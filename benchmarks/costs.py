"""What fingerprints cost, and the figures behind backend.compile=auto: `python -m benchmarks.costs`."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from benchmarks.measure import OURS, run, table
from benchmarks.throughput import overrides
from benchmarks.workloads import WORKLOADS
from rlharness.config.compose import compose
from rlharness.core.registry import Registry
from rlharness.training.assembly import build_backend, build_trainer


def seconds_in_an_iteration(name: str, compiled: bool) -> Counter[str]:
    config = compose([*overrides(name), f"backend.compile={compiled}"], Registry())
    backend, spent = build_backend(config), Counter[str]()
    iterations = max(10, WORKLOADS[name].iterations["sbx"])

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.perf_counter(), function(*arguments)
            spent[part] += (time.perf_counter() - started) / iterations
            return result

        return call

    with backend.activated():
        trainer = build_trainer(config, backend)
        trainer.iterate()
        trainer.collect, trainer.update = timed("collect", trainer.collect), timed("update", trainer.update)
        trainer.fingerprinter.add = timed("fingerprint", trainer.fingerprinter.add)
        for index in range(iterations):
            timed("all", trainer.iterate)()
            if index % config.run.fingerprint.every == 0:
                timed("fingerprint", trainer.fingerprints)()
    return spent


def cold_build_seconds(name: str) -> float:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as inductors:
        empty = [f"RLHARNESS_CACHE={ours}", f"TORCHINDUCTOR_CACHE_DIR={inductors}"]
        line = [*OURS, *overrides(name), "backend.compile=true", "total_steps=1", "--json"]
        return json.loads(run("env", *empty, *line).output)["compile_seconds"]


def row(name: str) -> list[str]:
    work = WORKLOADS[name]
    eager, compiled = (seconds_in_an_iteration(name, mode) for mode in (False, True))
    updates = work.epochs * work.envs * work.rollout_steps // work.minibatch_size
    calls = [
        f"{eager[part] / count * 1e6:,.0f} → {compiled[part] / count * 1e6:,.0f}"
        for part, count in (("collect", work.rollout_steps), ("update", updates))
    ]
    share = compiled["fingerprint"] / compiled["all"]
    return [name, *calls, f"{cold_build_seconds(name):.0f}", f"{share:.1%}"]


if __name__ == "__main__":
    heading = ["Workload", "µs a step", "µs an update", "Cold build, s", "Fingerprints, compiled"]
    table(heading, map(row, WORKLOADS))
