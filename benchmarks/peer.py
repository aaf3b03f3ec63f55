"""Runs in the peers' environment: `python -m benchmarks.peer LIBRARY WORKLOAD THREADS`."""

import importlib
import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from benchmarks.workloads import GPU, REPLAY, WORKLOADS, Workload

SB3_NAMES = {
    "rollout_steps": "n_steps",
    "minibatch_size": "batch_size",
    "epochs": "n_epochs",
    "train_every": "train_freq",
}


def environments(work: Workload) -> tuple[Any, str]:
    """With the name of the policy that suits them."""
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack

    if work.id.startswith("ALE/"):
        return VecFrameStack(
            make_atari_env(f"ale_py:{work.id}", work.envs, env_kwargs={"frameskip": 1}), 4
        ), "CnnPolicy"
    envs = make_vec_env(work.id, work.envs)
    return envs, "MultiInputPolicy" if isinstance(envs.observation_space, Mapping) else "MlpPolicy"


def baselines(library: str, work: Workload, threads: int) -> Callable[[], object]:
    """Stable-Baselines3, or SBX, which has the same interface. A short run warms it up."""
    import torch

    torch.set_num_threads(threads)
    package, name = {"sb3": "stable_baselines3", "sbx": "sbx"}[library], work.algo.upper()
    (envs, policy), network = environments(work), {"net_arch": list(work.hidden)}
    settings = {SB3_NAMES.get(name, name): value for name, value in work.options.items()}
    if work.replays:  # its train_freq counts steps of all the environments at once
        settings |= REPLAY | {"train_freq": work.options["train_every"] // work.envs}
    if work.agent == "lstm":
        package, name, policy = "sb3_contrib", "RecurrentPPO", "MlpLstmPolicy"
        network |= {"lstm_hidden_size": 64, "shared_lstm": True, "enable_critic_lstm": False}
    if library == "sb3":
        settings["device"] = "cuda" if work in GPU.values() else "cpu"
    algorithm = getattr(importlib.import_module(package), name)
    model = algorithm(policy, envs, seed=0, policy_kwargs=network, **settings).learn(16)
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
            "buffer_size": REPLAY["buffer_size"],
        }
        settings |= {"hidden_layer_sizes": work.hidden} if work.algo == "sac" else {}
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
    seconds = time.perf_counter() - started
    print(
        json.dumps({"steps_per_second": WORKLOADS[name].steps[library] / seconds, "train_seconds": seconds})
    )


if __name__ == "__main__":
    throughput(*sys.argv[1:])
