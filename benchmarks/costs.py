"""The figures behind backend.compile=auto, and fingerprints: `python -m benchmarks.costs [WORKLOAD ...]`."""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from benchmarks.measure import OURS, run, table
from benchmarks.workloads import WORKLOADS
from rlharness.config.compose import compose
from rlharness.core.registry import Registry
from rlharness.training.assembly import build_trainer
from rlharness.training.components import build_backend, build_deployment


def seconds_for_a_step(name: str, compiled: bool) -> Counter[str]:
    """By part of an iteration. A step covers all environments."""
    config = compose([*WORKLOADS[name].overrides(), f"backend.compile={compiled}"], Registry())
    backend, spent = build_backend(config), Counter[str]()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.perf_counter(), function(*arguments)
            spent[part] += (time.perf_counter() - started) / (iterations * learner.max_steps)
            return result

        return call

    with backend.activated():
        trainer = build_trainer(config, backend, build_deployment(config))
        actors, learner = trainer.actors, trainer.learners[0]
        trainer.iterate()
        iterations = max(5, WORKLOADS[name].steps["rlharness"] // (8 * trainer.steps))
        actors.collect, learner.update = timed("collect", actors.collect), timed("update", learner.update)
        trainer.fingerprinter.add = timed("fingerprint", trainer.fingerprinter.add)
        for index in range(iterations):
            timed("all", trainer.iterate)()
            if index % config.run.fingerprint.every == 0:
                timed("fingerprint", trainer.fingerprints)()
    return spent


def cold_build_seconds(name: str) -> float:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as inductors:
        empty = [f"RLHARNESS_CACHE={ours}", f"TORCHINDUCTOR_CACHE_DIR={inductors}"]
        line = [*OURS, *WORKLOADS[name].overrides(), "backend.compile=true", "total_steps=1", "--json"]
        return json.loads(run("env", *empty, *line).output)["compile_seconds"]


def row(name: str) -> list[str]:
    work = WORKLOADS[name]
    eager, compiled = (seconds_for_a_step(name, mode) for mode in (False, True))
    updates = work.envs / work.steps_for_each_update()
    calls = [
        f"{eager[part] / count * 1e6:,.0f} → {compiled[part] / count * 1e6:,.0f}"
        for part, count in (("collect", 1), ("update", updates))
    ]
    share = compiled["fingerprint"] / compiled["all"]
    return [name, *calls, f"{cold_build_seconds(name):.0f}", f"{share:.1%}"]


if __name__ == "__main__":
    heading = ["Workload", "µs a step", "µs an update", "Cold build, s", "Fingerprints, compiled"]
    table(heading, map(row, sys.argv[1:] or WORKLOADS))
