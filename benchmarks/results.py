"""Scores and times of the presets beside Stable-Baselines3: `python -m benchmarks.results [TASK ...]`.

It trains the runs that results.jsonl lacks, so it can be stopped and started again, or run twice at once.
A seed's score is that of its first run. A row's times are all from one CPU, for which a seed may run again.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import filelock
import numpy as np
import torch

from benchmarks.learning import blind_cartpole, score_in_gymnasium
from benchmarks.measure import OURS, PEER_PYTHON, run, table, with_cache
from benchmarks.tasks import TASKS, Task

RECORD = Path(__file__).with_suffix(".jsonl")
LIBRARIES = ("rlharness", "sb3")
ONE_THREAD = ("env", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1")
CPU = torch.cpu.get_capabilities()["cpu_name"]

Line = dict[str, Any]


def ours(task: Task, seed: int, caches: Path) -> Line:
    """The whole command. A task's first run finds no build to reuse, of ours or of Inductor's."""
    variables = with_cache(caches / task.name)
    with tempfile.TemporaryDirectory() as folder:
        cold = not (caches / task.name).exists()
        (caches / task.name).mkdir(exist_ok=True)
        done = run(
            *ONE_THREAD, *variables, *OURS, *task.overrides, f"seed={seed}", f"run_dir={folder}", "--json"
        )
        env = blind_cartpole if task.env == "cartpole_blind" else task.id
        score = score_in_gymnasium(Path(folder, "export/policy.onnx"), env, task.episodes)
    times = {"seconds": done.seconds, "cpu_seconds": done.cpu_seconds, "cold": cold}
    return {"score": score, "steps": json.loads(done.output)["steps"], **times}


def theirs(task: Task, seed: int) -> Line:
    return json.loads(run(*ONE_THREAD, PEER_PYTHON, "-m", "benchmarks.zoo", task.name, seed).output)


def recorded(task: Task, library: str) -> list[Line]:
    lines = map(json.loads, RECORD.read_text().splitlines()) if RECORD.exists() else ()
    return [line for line in lines if (line["task"], line["library"]) == (task.name, library)]


def scored(lines: list[Line]) -> list[Line]:
    return list({line["seed"]: line for line in reversed(lines)}.values())[::-1]


def times_on(task: Task, cpu: str) -> list[float | None]:
    """Ours warm, ours cold, and SB3's: medians over the runs that had a core to themselves."""
    medians = []
    for library, cold in (("rlharness", False), ("rlharness", True), ("sb3", False)):
        runs = [it for it in recorded(task, library) if (it["cpu"], it.get("cold", False)) == (cpu, cold)]
        alone = [it["seconds"] for it in runs if it["cpu_seconds"] > 0.9 * it["seconds"]]
        medians.append(median(alone) if alone else None)
    return medians


def timed_on(task: Task) -> str | None:
    """The latest CPU that has all of a task's times."""
    cpus = [line["cpu"] for line in reversed(recorded(task, "rlharness"))]
    return next((cpu for cpu in cpus if all(times_on(task, cpu))), None)


def seeds_to_train(task: Task, library: str) -> Iterator[int]:
    yield from sorted(set(range(task.seeds)) - {line["seed"] for line in recorded(task, library)})
    for seed in (0, 1):
        *our_times, their_time = times_on(task, CPU)
        if not timed_on(task) and not (all(our_times) if library == "rlharness" else their_time):
            yield seed


def train_what_is_missing(task: Task, library: str, caches: Path) -> None:
    lock = filelock.FileLock(Path(tempfile.gettempdir(), f"rlharness-{task.name}-{library}.lock"))
    try:
        with lock.acquire(timeout=0):
            for seed in seeds_to_train(task, library):
                line = ours(task, seed, caches) if library == "rlharness" else theirs(task, seed)
                line = {key: round(it, 2) if isinstance(it, float) else it for key, it in line.items()}
                key = {"task": task.name, "library": library, "seed": seed, "cpu": CPU}
                with RECORD.open("a") as file:
                    print(json.dumps(key | line), file=file)
    except filelock.Timeout:
        pass  # the other process has this one


def resampled_means(lines: list[Line], generator: np.random.Generator) -> np.ndarray:
    return generator.choice([line["score"] for line in lines], (100_000, len(lines))).mean(1)


def interval(lines: list[Line], means: np.ndarray, seeds: int) -> str:
    low, high = np.quantile(means, [0.025, 0.975])
    mean = np.mean([line["score"] for line in lines])
    digits = int(abs(mean) < 1000)
    short = f", {len(lines)} of {seeds} seeds" * (len(lines) < seeds)
    return f"{mean:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f}{short})"


def row(task: Task) -> list[str]:
    sides, generator = [scored(recorded(task, library)) for library in LIBRARIES], np.random.default_rng(0)
    means = [resampled_means(lines, generator) if lines else None for lines in sides]
    scores = [interval(*side, task.seeds) if side[0] else "" for side in zip(sides, means, strict=True)]
    verdict = "too few seeds"
    if all(len(lines) == task.seeds for lines in sides):
        low, high = np.quantile(means[0] - means[1], [0.025, 0.975])
        verdict = "ahead" if low > 0 else "**behind**" if high < 0 else "level"
    times = times_on(task, cpu := timed_on(task) or CPU)
    share = f"{times[0] / times[2]:.2f}" if times[0] and times[2] else ""
    shown = [f"{it:,.0f}" if it else "" for it in times]
    return [f"`{task.algo}`", f"`{task.env}`", f"{task.steps:,}", *scores, verdict, *shown, share, cpu]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"by default, all of {', '.join(TASKS)}")
    parser.add_argument("--train", nargs="*", choices=LIBRARIES, default=LIBRARIES, help="only these")
    options = parser.parse_args()
    tasks = [TASKS[name] for name in options.tasks or TASKS]
    with tempfile.TemporaryDirectory() as caches:
        for task in tasks:
            for library in options.train:
                train_what_is_missing(task, library, Path(caches))
    heading = ["Algorithm", "Environment", "Steps", "rlharness", "SB3", "We are"]
    table([*heading, "Seconds, warm", "Cold", "SB3", "Warm / SB3", "Timed on"], map(row, tasks))
