"""Whole commands at a usual size and at ten times it: `python -m benchmarks.growth`."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.made_up_runs import RunMaker
from benchmarks.measure import OURS, Process, alternate, run, table

Job = Callable[[], Process]
PPO = ("algo=ppo", "env=cartpole", "backend.compile=false")


def trained(folder: Path, *overrides: str) -> Path:
    run(*OURS, *overrides, f"run_dir={folder}")
    return folder


def train(folder: Path, times: int) -> Job:
    return partial(run, *OURS, *PPO, f"total_steps={times * 30_000}")


def verify(folder: Path, times: int) -> Job:
    return partial(run, *OURS, "verify", trained(folder, *PPO, f"total_steps={times * 30_000}"))


def resume(folder: Path, times: int) -> Job:
    """It loads a full buffer, takes one iteration, and saves the buffer."""
    size = times * 200_000
    sizes = [f"{key}={size}" for key in ("total_steps", "algo.buffer_size")]
    filling = "env.num_envs=1000", "algo.rollout_steps=10", "algo.train_every=10000", "backend.compile=false"
    trained(folder / "full", "algo=dqn", "env=cartpole", "preset=none", *filling, *sizes)

    def job() -> Process:
        shutil.rmtree(copy := folder / "copy", ignore_errors=True)
        return run(*OURS, "resume", shutil.copytree(folder / "full", copy), f"total_steps={size + 1}")

    return job


def export(folder: Path, times: int) -> Job:
    width = round(512 * times**0.5)
    tiny = "preset=none", "total_steps=1", "algo.rollout_steps=8", "algo.epochs=1"
    return partial(run, *OURS, "export", trained(folder, *PPO, *tiny, f"agent.hidden=[{width},{width}]"))


def report(folder: Path, times: int) -> Job:
    maker = RunMaker(trained(folder / "real", "algo=pg", "env=cartpole"))
    for seed in range(times * 100):
        maker.make(
            folder / f"runs/{seed}", maker.generator.normal(), seed=seed, algo={"lr": (1 + seed % 2) / 1000}
        )
    return partial(run, *OURS, "report", folder / "runs")


CASES = {
    "Training, 30,000 eager steps": train,
    "`verify` of that run": verify,
    "`resume` and save, a buffer of 200,000": resume,
    "`export`, 270,000 weights": export,
    "`report`, 100 runs": report,
}


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        done = alternate({times: CASES[name](Path(folder, str(times)), times) for times in (1, 10)}).values()
    seconds = [median(it.seconds for it in runs) for runs in done]
    cells = [
        f"{took:.1f} s, {median(it.megabytes for it in runs):,.0f} MB"
        for took, runs in zip(seconds, done, strict=True)
    ]
    return [name, *cells, f"{seconds[1] / seconds[0]:.1f}×"]


def main() -> None:
    table(["Command", "As stated", "Ten times that", "Time (at most 11×)"], map(row, CASES))


if __name__ == "__main__":
    main()
