"""Scores of the presets that `benchmarks.results` leaves out, and of their ONNX files in Gymnasium.

`python -m benchmarks.learning [WORD ...]` runs the jobs whose overrides hold one of the words.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import gymnasium
from gymnasium import spaces

import rlharness
from benchmarks.consumer import Consumer
from benchmarks.measure import table
from benchmarks.tasks import score


def blind_cartpole() -> gymnasium.Env:
    positions = spaces.Box(-float("inf"), float("inf"), (2,))
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("CartPole-v1"), lambda obs: obs[::2], positions
    )


def minigrid() -> gymnasium.Env:
    from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

    return ImgObsWrapper(RGBImgPartialObsWrapper(gymnasium.make("MiniGrid-Empty-Random-6x6-v0")))


class Job(NamedTuple):
    overrides: str
    env: str | Callable[[], gymnasium.Env]
    bar: float
    seeds: int = 10  # from 0. The presets were tuned on seeds from 1000.
    episodes: int = 100


JOBS = [
    Job("algo=pg env=cartpole", "CartPole-v1", 475),
    Job("algo=impala env=cartpole actors=4", "CartPole-v1", 475, 5),
    Job("algo=ppo env=gym env.id=Acrobot-v1", "Acrobot-v1", -100),
    *(
        Job(f"algo=ppo env=cartpole_blind agent={it}", blind_cartpole, 475, 5)
        for it in ("gru", "lstm", "transformer", "mlp")
    ),
    Job("algo=ppo env=minigrid agent=cnn", minigrid, 0.9, 5),
    Job("algo=ppo env=taxi", "Taxi-v4", 7, 5, episodes=1000),
]


def score_in_gymnasium(file: Path, source: str | Callable[[], gymnasium.Env], episodes: int) -> float:
    """One episode after another, through one model whose state only `is_first` resets."""
    env = gymnasium.make(source) if isinstance(source, str) else source()
    model = Consumer(file, env.action_space)
    return score(
        env, lambda obs, is_first, info: model.act(obs, is_first, info.get("action_mask"), {}), episodes
    )


def row(job: Job) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        train = partial(rlharness.train, *job.overrides.split(), f"eval.episodes={job.episodes}")
        runs = [train(f"seed={seed}", f"run_dir={folder}/{seed}") for seed in range(job.seeds)]
        exported = [score_in_gymnasium(run.dir / "export/policy.onnx", job.env, job.episodes) for run in runs]
    digits = 2 if abs(job.bar) < 10 else 1
    scores = [
        f"{mean(values):.{digits}f}, {min(values):.{digits}f}, "
        f"{sum(it >= job.bar for it in values)} of {job.seeds}"
        for values in ([run.result["eval"]["mean"] for run in runs], exported)
    ]
    steps, seconds = (median(run.result[key] for run in runs) for key in ("steps", "train_seconds"))
    return [f"`{job.overrides}`", f"{steps:,.0f}", f"{seconds:.1f}", str(job.bar), *scores]


if __name__ == "__main__":
    heading = ["Preset", "Steps", "Seconds", "Bar", "Agent: mean, worst, seeds at the bar", "ONNX: the same"]
    table(heading, (row(job) for job in JOBS if any(word in job.overrides for word in sys.argv[1:] or [""])))
