"""The figures behind backend.compile=auto, and fingerprints: `python -m benchmarks.costs [WORKLOAD ...]`."""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from benchmarks.measure import OURS, run, table, trainer_for, with_cache
from benchmarks.workloads import TARGETS, WORKLOADS
from rlharness.config.compose import compose
from rlharness.config.schema import FingerprintConfig
from rlharness.config.settle import break_even
from rlharness.core.registry import Registry

SECONDS = 3
OTHERS = ("a2c", "ppo-deep", "ppo-lstm", "ppo-transformer", "td3-hopper")


def seconds_for_a_step(name: str, compiled: bool) -> Counter[str]:
    """By part of an iteration."""
    spent = Counter[str]()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.perf_counter(), function(*arguments)
            spent[part] += time.perf_counter() - started
            return result

        return call

    with trainer_for([*WORKLOADS[name].overrides(), f"backend.compile={compiled}"]) as trainer:
        actors, learner = trainer.actors, trainer.learners[0]
        trainer.iterate()
        before = trainer.steps
        actors.collect, learner.update = timed("collect", actors.collect), timed("update", learner.update)
        trainer.fingerprinter.add = timed("fingerprint", trainer.fingerprinter.add)
        while spent["all"] < SECONDS:
            timed("all", trainer.iterate)()
            if trainer.iteration % FingerprintConfig().every == 0:
                timed("fingerprint", trainer.fingerprints)()
    return Counter({part: seconds / (trainer.steps - before) for part, seconds in spent.items()})


def cold_build_seconds(name: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        line = [*OURS, *WORKLOADS[name].overrides(), "backend.compile=true", "total_steps=1", "--json"]
        return json.loads(run(*with_cache(empty), *line).output)["compile_seconds"]


def row(name: str) -> list[str]:
    eager, compiled = (seconds_for_a_step(name, mode) for mode in (False, True))
    parts = [f"{eager[part] * 1e6:,.1f} → {compiled[part] * 1e6:,.1f}" for part in ("collect", "update")]
    build = cold_build_seconds(name)
    points = (
        build / (eager["all"] - compiled["all"]),
        break_even(compose(WORKLOADS[name].overrides(), Registry())),
    )
    share = compiled["fingerprint"] / compiled["all"]
    return [name, *parts, f"{build:.0f}", *(f"{round(it, -2):,.0f}" for it in points), f"{share:.1%}"]


if __name__ == "__main__":
    heading = [
        "Workload",
        "Collecting, µs",
        "Learning, µs",
        "Cold build, s",
        "Repaid at step",
        "`auto` from step",
    ]
    table([*heading, "Fingerprints"], map(row, sys.argv[1:] or [*TARGETS, *OTHERS]))
