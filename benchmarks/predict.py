"""Microseconds for `predict`, beside Stable-Baselines3's. Either environment runs this with a case."""

import sys
import timeit
from functools import partial
from statistics import median

from benchmarks.measure import OURS, PEER, alternate, run, table

# Our overrides, the observation's shape and dtype, and the SB3 policy of the same size, if it has one.
CASES = {
    "MLP, one observation": ("env=cartpole", (4,), "float32", "MlpPolicy"),
    "MLP, 16": ("env=cartpole", (16, 4), "float32", "MlpPolicy"),
    "MLP, 4,096": ("env=cartpole", (4096, 4), "float32", "MlpPolicy"),
    "CNN, one 56×56 image": (
        "env=minigrid agent.hidden=[] agent.image_features=512",
        (56, 56, 3),
        "uint8",
        "CnnPolicy",
    ),
    "GRU, one observation": ("env=cartpole agent=gru", (4,), "float32", None),
    "Transformer, one observation": ("env=cartpole agent=transformer", (4,), "float32", None),
}


def microseconds(library: str, case: str) -> float:
    import gymnasium
    import numpy as np
    import torch

    torch.set_num_threads(1)
    overrides, shape, dtype, policy = CASES[case]
    obs = np.random.default_rng(0).uniform(0, 255 if dtype == "uint8" else 1, shape).astype(dtype)
    if library == "sb3":
        from stable_baselines3 import PPO

        env = gymnasium.make("CartPole-v1")
        if policy == "CnnPolicy":
            env.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        call = partial(PPO(policy, env).predict, obs, deterministic=True)
    else:
        import rlharness

        call = partial(rlharness.build(*overrides.split()).agent.eval().predict, obs)
    call()
    count, seconds = timeit.Timer(call).autorange()
    return 1e6 * seconds / count


def row(case: str) -> list[str]:
    pythons = {"rlharness": OURS[0]} | ({"sb3": PEER[0]} if CASES[case][3] else {})
    jobs = {
        name: partial(run, python, "-m", "benchmarks.predict", name, case) for name, python in pythons.items()
    }
    ours, *theirs = (
        median(float(it.output.split()[-1]) for it in runs) for runs in alternate(jobs, 5).values()
    )
    return [case, f"{ours:,.0f}", f"{theirs[0]:,.0f} ({theirs[0] / ours:.1f}×)" if theirs else ""]


def main() -> None:
    table(["µs a call (floor 3×, goal 8× for one observation)", "rlharness", "SB3"], map(row, CASES))


if __name__ == "__main__":
    print(microseconds(*sys.argv[1:])) if sys.argv[1:] else main()
