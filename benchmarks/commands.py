"""Wall time and peak memory of whole commands: `python -m benchmarks.commands`."""

import sys
from functools import partial
from statistics import median

from benchmarks.measure import OURS, PEER_PYTHON, alternate, run, table

ZOO = ("--algo", "ppo", "--env", "CartPole-v1", "--seed", 0, "--num-threads", 1)
JOBS = {
    "RL Zoo's PPO on CartPole": partial(run, PEER_PYTHON, "-m", "rl_zoo3.train", *ZOO),
    "`rlharness algo=ppo env=cartpole`": partial(run, *OURS, "algo=ppo", "env=cartpole"),
    "`rlharness algo=pg env=cartpole`": partial(run, *OURS, "algo=pg", "env=cartpole"),
    "`python -c 'import torch'`": partial(run, sys.executable, "-c", "import torch"),
    "`rlharness list`": partial(run, *OURS, "list"),
    "`rlharness algo.lrr=1`": partial(run, *OURS, "algo.lrr=1", status=2),
}

if __name__ == "__main__":
    rows = [
        [name, f"{median(one.seconds for one in runs):.2f}", f"{median(one.megabytes for one in runs):.0f}"]
        for name, runs in alternate(JOBS).items()
    ]
    table(["Command", "Seconds", "Peak MB"], rows)
