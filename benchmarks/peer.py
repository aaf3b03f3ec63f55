"""Runs in the peers' environment: `python -m benchmarks.peer LIBRARY WORKLOAD THREADS`."""

import importlib
import json
import sys
import time
from collections.abc import Callable

from benchmarks.workloads import WORKLOADS, Workload

HIDDEN = {"dqn": 64, "sac": 256}


def baselines(library: str, work: Workload, threads: int) -> Callable[[], object]:
    """Stable-Baselines3, or SBX, which has the same interface. A short run warms it up."""
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(threads)
    algorithm = getattr(
        importlib.import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[library]), work.algo.upper()
    )
    names = {
        "rollout_steps": "n_steps",
        "minibatch_size": "batch_size",
        "epochs": "n_epochs",
        "train_every": "train_freq",
    }
    settings = {names.get(name, name): value for name, value in work.options.items()}
    if work.algo != "ppo":
        settings |= {"learning_starts": 0, "policy_kwargs": {"net_arch": [HIDDEN[work.algo]] * 2}}
    model = algorithm("MlpPolicy", make_vec_env(work.id, work.envs), seed=0, **settings).learn(100)
    return lambda: model.learn(work.steps[library], reset_num_timesteps=False)


def rejax(library: str, work: Workload, threads: int) -> Callable[[], object]:
    """Compiled ahead of the timing, and without evaluation. JAX takes all the cores it finds."""
    import jax
    from rejax import get_algo

    options, steps = work.options, work.steps[library]
    if work.algo == "ppo":
        minibatches = work.envs * options["rollout_steps"] // options["minibatch_size"]
        settings = {
            "num_steps": options["rollout_steps"],
            "num_epochs": options["epochs"],
            "num_minibatches": minibatches,
        }
    else:
        settings = {
            "batch_size": options["batch_size"],
            "num_epochs": work.envs // options["train_every"],
            "fill_buffer": 0,
            "buffer_size": 10_000,  # it slows down in proportion to its buffer
        }
        settings |= {"hidden_layer_sizes": [HIDDEN["sac"]] * 2} if work.algo == "sac" else {}
    algorithm = (
        get_algo(work.algo)
        .create(
            env=work.id,
            total_timesteps=steps,
            eval_freq=steps,
            skip_initial_evaluation=True,
            num_envs=work.envs,
            agent_kwargs={"activation": "tanh" if work.algo == "ppo" else "relu"},
            **settings,
        )
        .replace(eval_callback=lambda algorithm, state, key: 0)
    )
    seed = jax.random.key(0)
    program = jax.jit(algorithm.train).lower(seed).compile()
    return lambda: jax.block_until_ready(program(seed))


def throughput(library: str, name: str, threads: str) -> None:
    train = (rejax if library == "rejax" else baselines)(library, WORKLOADS[name], int(threads))
    started = time.perf_counter()
    train()
    print(json.dumps({"steps_per_second": WORKLOADS[name].steps[library] / (time.perf_counter() - started)}))


if __name__ == "__main__":
    throughput(*sys.argv[1:])
