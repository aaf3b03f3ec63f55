"""Runs in the peers' environment: `python -m benchmarks.peer LIBRARY WORKLOAD THREADS`, or `zoo`."""

import importlib
import json
import sys
import time
from collections.abc import Callable

from benchmarks.workloads import WORKLOADS, Workload


def baselines(library: str, work: Workload, threads: int) -> Callable[[], object]:
    """Stable-Baselines3, or SBX, which has the same interface. One iteration warms it up."""
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(threads)
    ppo = importlib.import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[library]).PPO
    sizes = {"n_steps": work.rollout_steps, "batch_size": work.minibatch_size, "n_epochs": work.epochs}
    model = ppo("MlpPolicy", make_vec_env("CartPole-v1", work.envs), seed=0, **sizes).learn(1)
    return lambda: model.learn(work.steps(library), reset_num_timesteps=False)


def rejax(library: str, work: Workload, threads: int) -> Callable[[], object]:
    """Compiled ahead of the timing, and without evaluation. JAX takes all the cores it finds."""
    import jax
    from rejax import PPO

    ppo = PPO.create(
        env="CartPole-v1",
        total_timesteps=work.steps(library),
        eval_freq=work.steps(library),
        skip_initial_evaluation=True,
        num_envs=work.envs,
        num_steps=work.rollout_steps,
        num_epochs=work.epochs,
        num_minibatches=work.envs * work.rollout_steps // work.minibatch_size,
        agent_kwargs={"activation": "tanh"},
    ).replace(eval_callback=lambda algorithm, state, key: 0)
    seed = jax.random.key(0)
    program = jax.jit(ppo.train).lower(seed).compile()
    return lambda: jax.block_until_ready(program(seed))


def zoo() -> None:
    """Stable-Baselines3 with RL Zoo's settings for PPO on CartPole, then 20 episodes of evaluation."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
    schedules = {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8), seed=0, **settings, **schedules).learn(100_000)
    print(evaluate_policy(model, make_vec_env("CartPole-v1", 20), 20)[0])


def throughput(library: str, name: str, threads: str) -> None:
    train = (rejax if library == "rejax" else baselines)(library, WORKLOADS[name], int(threads))
    started = time.perf_counter()
    train()
    print(json.dumps({"steps_per_second": WORKLOADS[name].steps(library) / (time.perf_counter() - started)}))


if __name__ == "__main__":
    zoo() if sys.argv[1:] == ["zoo"] else throughput(*sys.argv[1:])
