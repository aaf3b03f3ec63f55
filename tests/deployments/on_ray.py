"""What test_ray.py runs where there is no network. It prints its findings as JSON."""

import json
import os
import signal

import gymnasium
import psutil
from gymnasium.envs.classic_control import CartPoleEnv

import rlharness
from rlharness.config.compose import compose
from rlharness.core.registry import Registry
from rlharness.training.run import start

JOB = ["preset=none", "total_steps=400", "env.num_envs=4", "agent.hidden=[8]", "eval.episodes=3", "actors=4"]
JOB += ["plugins=[loose]", "algo=example", "env=Heavy-v0", "export.formats=[]", "checkpoint.every=1"]


class Heavy(CartPoleEnv):
    def __init__(self):
        super().__init__()
        self.gravity = 12.0


def kill_a_worker(line):
    if line["iteration"] == 2:
        workers = [it for it in psutil.Process().children(True) if "ray::Worker" in " ".join(it.cmdline())]
        os.kill(workers[0].pid, signal.SIGKILL)


if __name__ == "__main__":
    gymnasium.register("Heavy-v0", "__main__:Heavy", max_episode_steps=100)
    local = rlharness.train(*JOB)
    broken = start(compose([*JOB, "deploy=ray", "deploy.workers=2"], Registry()), [], kill_a_worker)
    resumed = rlharness.resume(broken, "deploy.workers=1")
    found = {"local": local.result, "broken": broken.result, "resumed": resumed.result}
    try:
        rlharness.train(*JOB, "deploy=ray", "deploy.address=127.0.0.1:9")
    except rlharness.InputError as error:
        found["unreachable"] = str(error)
    print(json.dumps(found | {"sigterm": signal.getsignal(signal.SIGTERM) == signal.SIG_DFL}))
