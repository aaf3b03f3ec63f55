"""What env.workers gains on a slow environment: `python -m benchmarks.workers`."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median
from typing import Any

import gymnasium
import torch
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.measure import OURS, alternate, run, table
from rlharness import Streams
from rlharness.environments.gym_ids import Gym, GymConfig

ENVS, STEPS = 8, 6144


class Slow(CartPoleEnv):
    """A step keeps a core busy for a millisecond."""

    def step(self, action: Any) -> Any:
        done_at = time.thread_time() + 1e-3
        outcome = super().step(action)
        while time.thread_time() < done_at:
            pass
        return outcome


gymnasium.register("Slow-v0", Slow, max_episode_steps=500)


def stepping(workers: int) -> float:
    with closing(Gym(GymConfig(ENVS, id="Slow-v0", workers=workers), Streams(0))) as env:
        env.reset(torch.empty(ENVS, 0), restart=True)
        started = time.perf_counter()
        for _ in range(STEPS // ENVS):
            env.step(torch.zeros(ENVS, dtype=torch.int64), torch.empty(ENVS, 0))
        return STEPS / (time.perf_counter() - started)


def training(compiled: bool, workers: int) -> float:
    job = ("algo=ppo", "env=benchmarks.workers:Slow-v0", f"env.num_envs={ENVS}", f"total_steps={STEPS}")
    settings = (f"backend.compile={compiled}", f"env.workers={workers}", "eval.episodes=1", "--json")
    return json.loads(run(*OURS, *job, *settings).output)["steps_per_second"]


def row(name: str, speed: Callable[[int], float]) -> list[str]:
    alone, shared = map(median, alternate({count: partial(speed, count) for count in (0, 2)}).values())
    return [name, f"{alone:,.0f}", f"{shared:,.0f} ({shared / alone:.2f}×)"]


if __name__ == "__main__":
    jobs = {
        "Stepping alone": stepping,
        "PPO, compiled": partial(training, True),
        "PPO, eager": partial(training, False),
    }
    table(["Steps a second", "No workers", "Two workers"], map(row, jobs, jobs.values()))
