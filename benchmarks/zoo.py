"""Runs in the peers' environment: `python -m benchmarks.zoo TASK SEED` trains as RL Zoo does, and scores."""

import argparse
import contextlib
import json
import sys
import time
from importlib.resources import files
from pathlib import Path
from typing import Any

import gymnasium
import yaml

from benchmarks.tasks import TASKS, Task, score


def train(task: Task, seed: int) -> Any:
    """On one thread, without evaluations on the way. RL Zoo lists its MuJoCo settings under the v4 ids."""
    import rl_zoo3.import_envs  # noqa: F401
    import torch
    from rl_zoo3.exp_manager import ExperimentManager
    from stable_baselines3.common.utils import set_random_seed

    torch.set_num_threads(1)
    set_random_seed(seed)
    algo = "ppo_lstm" if "NoVel" in task.id else task.algo
    listed = yaml.safe_load((files("rl_zoo3") / f"hyperparams/{algo}.yml").read_text())
    Path("settings.yml").write_text(yaml.safe_dump({task.id: listed[task.id.replace("-v5", "-v4")]}))
    quiet = {"eval_freq": -1, "log_interval": -2, "verbose": 0, "device": "cpu", "config": "settings.yml"}
    zoo = ExperimentManager(
        argparse.Namespace(), algo, task.id, "logs", n_timesteps=task.steps, seed=seed, **quiet
    )
    model, _ = zoo.setup_experiment()
    zoo.learn(model)
    return model


def greedy_score(model: Any, task: Task) -> float:
    normalizer, state = model.get_vec_normalize_env(), None

    def act(obs: Any, is_first: bool, info: dict[str, Any]) -> Any:
        nonlocal state
        obs = normalizer.normalize_obs(obs) if normalizer else obs
        action, state = model.predict(obs, None if is_first else state, deterministic=True)
        return action

    return score(gymnasium.make(task.id), act, task.episodes)


if __name__ == "__main__":
    task, started = TASKS[sys.argv[1]], time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):
        model = train(task, int(sys.argv[2]))
    times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time()}
    print(json.dumps({"score": greedy_score(model, task), "steps": model.num_timesteps, **times}))
