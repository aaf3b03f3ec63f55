"""What buffers cost in time and memory: `python -m benchmarks.buffers`."""

import re
import sys
import tempfile
import timeit
from pathlib import Path

import gymnasium
import numpy as np
import torch

import rlharness
from benchmarks.measure import run, table
from rlharness.core.registry import Registry

SCREEN = gymnasium.spaces.Box(0, 255, (250, 400), np.uint8)


class Screen(gymnasium.Env):
    observation_space, action_space = SCREEN, gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple:
        return np.ones(SCREEN.shape, np.uint8), {}

    def step(self, action: int) -> tuple:
        return np.ones(SCREEN.shape, np.uint8), 0.0, False, False, {}


def peak_bytes() -> int:
    """From Linux. The peak that getrusage gives starts at that of the parent process."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak(gigabytes: float) -> float:
    """How far a run that fills a buffer, and then a resume and a load, raise peak memory, in buffers."""
    job = [
        "algo=dqn",
        "agent=mlp",
        "agent.hidden=[]",
        "agent.normalize_obs=false",
        "algo.learning_starts=1e9",
    ]
    job += ["env.num_envs=1", "algo.rollout_steps=32", "env.max_episode_steps=50", "eval.episodes=1"]
    peaks = []
    for steps in (32, round(gigabytes * 1e9 / np.prod(SCREEN.shape))):
        with tempfile.TemporaryDirectory() as folder:
            sizes = [f"algo.buffer_size={steps}", f"total_steps={steps + 64}", f"run_dir={folder}"]
            rlharness.train(*job, *sizes, env=Screen)
            rlharness.load(rlharness.resume(folder, f"total_steps={steps + 128}", env=Screen))
        peaks.append(peak_bytes())
    return (peaks[1] - peaks[0]) / (gigabytes * 1e9)


def microseconds(kind: str, capacity: int) -> str:
    """To sample 256 rows of 16 numbers from a full buffer, and set their priorities."""
    plugin = Registry().find("buffer", kind).plugin
    buffer, error = plugin.cls(plugin.config(), capacity), torch.rand(1, 256)
    buffer.insert({"row": torch.zeros(capacity, 16)})
    times = timeit.repeat(lambda: buffer.prioritize(buffer.sample(256)["slot"], error), number=200, repeat=5)
    return f"{np.median(times) / 200 * 1e6:.0f}"


if __name__ == "__main__":
    if sys.argv[1:2] == ["peak"]:
        sys.exit(print(f"{peak(float(sys.argv[2])):.2f}"))
    torch.set_num_threads(1)
    sizes = (10**4, 10**5, 10**6, 10**7)
    rows = [[kind, *(microseconds(kind, size) for size in sizes)] for kind in Registry().names("buffer")]
    table(["µs a batch", *(f"{size:,} rows" for size in sizes)], rows)
    share = run(sys.executable, "-m", "benchmarks.buffers", "peak", 1).output.strip()
    print(f"A buffer of 1 GB raises peak memory by {share} GB.")
