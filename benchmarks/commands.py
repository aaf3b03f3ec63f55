"""Wall time and peak memory of whole commands: `python -m benchmarks.commands`."""

import json
import sys
import tempfile
from functools import partial
from statistics import median

from benchmarks.measure import OURS, PEER_PYTHON, Process, alternate, run, table, with_cache

ZOO = ("--algo", "ppo", "--env", "CartPole-v1", "--seed", 0, "--num-threads", 1)
SOLVED = 475


def solve(algo: str) -> Process:
    with tempfile.TemporaryDirectory() as empty:
        done = run(*with_cache(empty), *OURS, f"algo={algo}", "env=cartpole", "--json")
    if (score := json.loads(done.output)["eval"]["mean"]) < SOLVED:
        raise SystemExit(f"{algo} scored {score}, which is below {SOLVED}.")
    return done


TRAINING = {
    "RL Zoo's PPO on CartPole": partial(run, PEER_PYTHON, "-m", "rl_zoo3.train", *ZOO),
    "`rlharness algo=ppo env=cartpole`": partial(solve, "ppo"),
    "`rlharness algo=pg env=cartpole`": partial(solve, "pg"),
}
STARTING = {
    "`python -c 'import torch'`": partial(run, sys.executable, "-c", "import torch"),
    "`rlharness list`": partial(run, *OURS, "list"),
    "`rlharness algo.lrr=1`": partial(run, *OURS, "algo.lrr=1", status=2),
}


def main() -> None:
    rows = []
    for jobs, rounds, ratio, aim in (
        (TRAINING, 3, lambda ours, theirs: f"{theirs / ours:.1f}× as fast", "3×, 6×"),
        (STARTING, 7, lambda ours, theirs: f"{ours / theirs:.2f}× as long", "at most 1.6×"),
    ):
        done = alternate(jobs, rounds)
        seconds = [median(it.seconds for it in runs) for runs in done.values()]
        for index, (name, runs) in enumerate(done.items()):
            compared = [ratio(seconds[index], seconds[0]), aim] if index else ["", ""]
            rows.append(
                [name, f"{seconds[index]:.2f}", f"{median(it.megabytes for it in runs):.0f}", *compared]
            )
    table(["Command", "Seconds", "Peak MB", "Ratio", "Floor, goal"], rows)


if __name__ == "__main__":
    main()
