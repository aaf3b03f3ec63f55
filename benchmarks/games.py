"""Independent PPO and MAPPO on simple_spread, played from their ONNX files: `python -m benchmarks.games`."""

import tempfile
from collections.abc import Callable
from statistics import mean, median
from typing import Any

import numpy as np
from mpe2 import simple_spread_v4

import rlharness
from benchmarks.measure import table
from rlharness.serving import Policy

SEEDS, GAMES = range(3), 300  # the preset was tuned on seeds from 1000
METHODS = {"Independent PPO": "env.global_state=false", "MAPPO": "env.global_state=true"}


def score(act: Callable[[Any], int]) -> float:
    """A player's mean return, in PettingZoo's own environment."""
    game, total = simple_spread_v4.parallel_env(), 0.0
    for seed in range(GAMES):
        obs, _ = game.reset(seed=seed)
        while game.agents:
            obs, rewards, *_ = game.step({player: act(obs[player]) for player in game.agents})
            total += mean(rewards.values())
    return total / GAMES


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        job = "algo=ppo", "env=simple_spread", METHODS[name]
        runs = [rlharness.train(*job, f"seed={seed}", f"run_dir={folder}/{seed}") for seed in SEEDS]
        scores = [score(Policy(run.dir).predict) for run in runs]
    steps, seconds = (median(run.result[key] for run in runs) for key in ("steps", "train_seconds"))
    return [
        name,
        f"{steps:,.0f}",
        f"{seconds:.0f}",
        f"{mean(scores):.1f}",
        ", ".join(f"{it:.1f}" for it in scores),
    ]


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    random = ["Random actions", "", "", f"{score(lambda obs: int(generator.integers(5))):.1f}", ""]
    table(["Method", "Steps", "Seconds", "Mean return", "Each seed"], [random, *map(row, METHODS)])
