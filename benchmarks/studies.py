"""Sweeps and reports: `python -m benchmarks.studies [sweep] [report] [coverage]`."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.made_up_runs import RunMaker
from benchmarks.measure import OURS, alternate, run, table
from rlharness.studies.study import STATISTICS, summary

MAIN_JOB = ("algo=pg", "env=cartpole")
SEEDS = 10
TRIALS = 2000
# Runs in all, methods, tasks, and lines of metrics in each run. growth.py has the plain case.
SHAPES = ((1000, 100, 1, 500), (1000, 5, 40, 500), (1000, 10, 10, 5000))


def seconds(*arguments: object) -> float:
    return run(*OURS, *MAIN_JOB, *arguments).seconds


def sweep() -> None:
    """A start-up is the same command with --cfg job: the imports and the config, and no training."""
    jobs = {
        "start": partial(seconds, "--cfg", "job"),
        "alone": lambda: sum(seconds(f"seed={seed}") for seed in range(SEEDS)),
        "sweep": partial(seconds, "-m", f"seed=range({SEEDS})"),
    }
    start, alone, swept = map(median, alternate(jobs).values())
    cells = [f"{it:.1f}" for it in (start, alone, swept)] + [
        f"{(swept - start) / (alone - SEEDS * start):.2f}"
    ]
    table(["Start-up, s", "Ten commands, s", "One sweep, s", "Share of the time after start-up"], [cells])


def report() -> None:
    def row(maker: RunMaker, count: int, methods: int, tasks: int, lines: int) -> list[str]:
        maker.lines = lines
        with tempfile.TemporaryDirectory() as folder:
            for index, (method, task, seed) in enumerate(
                np.ndindex(methods, tasks, count // methods // tasks)
            ):
                score = 100 + method + 10 * maker.generator.normal()
                changes = {
                    "seed": seed,
                    "algo": {"lr": (1 + method) / 1000},
                    "env": {"max_episode_steps": 9 + task},
                }
                maker.make(Path(folder, str(index)), score, **changes)
            times = [run(*OURS, "report", folder).seconds for _ in range(3)]
        return [*(f"{it:,}" for it in (count, methods, tasks, lines)), f"{median(times):.1f}"]

    with tempfile.TemporaryDirectory() as real:
        run(*OURS, *MAIN_JOB, f"run_dir={real}")
        table(
            ["Runs", "Methods", "Tasks", "Lines each", "Seconds"],
            (row(RunMaker(Path(real)), *it) for it in SHAPES),
        )


def coverage() -> None:
    """The truth is each statistic of ten million scores."""
    generator = np.random.default_rng(0)
    laws = {
        "Normal": lambda size: generator.normal(size=size),
        "Skewed (log-normal)": lambda size: generator.lognormal(size=size),
        "One run in five fails": lambda size: generator.normal(generator.random(size) > 0.2, 0.1),
    }

    def row(law: str, seeds: int) -> list[str]:
        many = laws[law](10**7)
        truths = {name: statistic(many, axis=-1) for name, statistic in STATISTICS.items()}
        trials = [summary([laws[law](seeds)]) for _ in range(TRIALS)]
        hits = [np.mean([it[name].low <= truths[name] <= it[name].high for it in trials]) for name in truths]
        return [law, str(seeds), *(f"{it:.0%}" for it in hits)]

    table(["Scores", "Seeds", *STATISTICS], (row(law, seeds) for law in laws for seeds in (5, 10, 20)))


if __name__ == "__main__":
    parts = {it.__name__: it for it in (sweep, report, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
