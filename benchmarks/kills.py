"""Kills runs with SIGKILL, resumes them, and compares with unbroken ones: `python -m benchmarks.kills`."""

import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import OURS, table

KILLS = 25  # for each job
COMMON = (
    "preset=none",
    "checkpoint.every=1",
    "fingerprint.every=3",
    "algo.lr_final_share=0",
    "eval.episodes=2",
)
PPO = ("algo=ppo", "env.num_envs=4", "algo.rollout_steps=32", "algo.epochs=2")
JOBS = {
    "ppo, tensor pendulum": (*PPO, "env=pendulum", "total_steps=10000", "eval.every=2000"),
    "ppo, tensor cartpole, compiled": (*PPO, "env=cartpole", "total_steps=30000", "backend.compile=true"),
    "ppo, Acrobot-v1, two workers": (*PPO, "env=Acrobot-v1", "total_steps=8000", "env.workers=2"),
    "pg, CartPole-v1": ("algo=pg", "env=CartPole-v1", "env.num_envs=4", "total_steps=12000"),
}


def outcome(folder: Path) -> tuple[object, ...]:
    """All that a resumed run must share with an unbroken one."""
    result = json.loads((folder / "result.json").read_text())
    metrics = [
        json.loads(line) | {"seconds": 0} for line in (folder / "metrics.jsonl").read_text().splitlines()
    ]
    files = [(folder / name).read_bytes() for name in ("fingerprints.jsonl", "export/policy.onnx")]
    return [result[key] for key in ("status", "exact", "fingerprint", "eval")], metrics, files


def launch(job: Sequence[str], folder: Path) -> "subprocess.Popen[bytes]":
    arguments = (
        ["resume", folder] if (folder / "manifest.json").exists() else [*COMMON, *job, f"run_dir={folder}"]
    )
    return subprocess.Popen([*OURS, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def finish(job: Sequence[str], folder: Path) -> float:
    """Returns the seconds from the first line of output to the end."""
    with launch(job, folder) as process:
        first, started = process.stderr.readline(), time.perf_counter()
        errors = first + process.stderr.read()
    if process.returncode:
        raise RuntimeError(errors.decode())
    return time.perf_counter() - started


def kill(job: Sequence[str], folder: Path, seconds: float, in_a_save: bool) -> str | None:
    """Kill `seconds` after the first line of output, or at the next save. Returns where the kill fell."""

    def is_saving() -> bool:
        return any(folder.glob("checkpoints/.*"))

    with launch(job, folder) as process:
        process.stderr.readline()
        time.sleep(seconds)
        while in_a_save and process.poll() is None and not is_saving():
            pass
        process.kill()
    if process.returncode > 0:
        raise RuntimeError(f"a resume of {folder} ended with status {process.returncode}")
    return None if (folder / "result.json").exists() else "in a save" if is_saving() else "elsewhere"


def torment(job: Sequence[str], kills: int, scratch: Path, seed: int = 0) -> Counter[str]:
    """Each run is killed up to three times, and is then let finish."""
    generator, counts = random.Random(seed), Counter[str]()
    seconds = finish(job, scratch / "unbroken")
    while counts["kills"] < kills:
        folder = scratch / str(counts["runs"])
        for _ in range(min(3, kills - counts["kills"])):
            if where := kill(job, folder, generator.uniform(0, seconds / 2), counts["kills"] % 3 == 0):
                counts.update(["kills", where])
        finish(job, folder)
        counts.update(["runs", "same" if outcome(folder) == outcome(scratch / "unbroken") else "different"])
    return counts


def row(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        finish(JOBS[name], Path(scratch, "warm-up"))
        counts = torment(JOBS[name], KILLS, Path(scratch))
    return [name, *(counts[key] for key in ("kills", "in a save", "runs", "same"))]


if __name__ == "__main__":
    table(["Job", "Kills", "During a save", "Runs", "Equal to the unbroken run"], map(row, JOBS))
