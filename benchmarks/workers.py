"""What env.workers gains on a slow environment: `python -m benchmarks.workers`."""

import json
import time
from functools import partial
from statistics import median
from typing import Any

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.measure import OURS, alternate, run, table

WORKERS = (0, 1, 2)


class Slow(CartPoleEnv):
    """A step keeps a core busy for a millisecond."""

    def step(self, action: Any) -> Any:
        done_at = time.thread_time() + 1e-3
        outcome = super().step(action)
        while time.thread_time() < done_at:
            pass
        return outcome


gymnasium.register("Slow-v0", Slow, max_episode_steps=500)


def speed(*overrides: str) -> float:
    job = ("algo=ppo", "env=benchmarks.workers:Slow-v0", "total_steps=8192", "eval.episodes=1")
    return json.loads(run(*OURS, *job, *overrides, "--json").output)["steps_per_second"]


def row(envs: int, compiled: bool) -> list[object]:
    settings = (f"env.num_envs={envs}", f"backend.compile={compiled}")
    jobs = {count: partial(speed, *settings, f"env.workers={count}") for count in WORKERS}
    speeds = [median(values) for values in alternate(jobs).values()]
    return [
        envs,
        "compiled" if compiled else "eager",
        *(f"{one:,.0f} ({one / speeds[0]:.2f}×)" for one in speeds),
    ]


if __name__ == "__main__":
    rows = (row(envs, compiled) for envs in (8, 32) for compiled in (False, True))
    table(["Environments", "Mode", *(f"{count} workers" for count in WORKERS)], rows)
