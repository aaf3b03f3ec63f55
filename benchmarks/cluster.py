"""A run on a Ray cluster of two nodes, beside a local one: `python -m benchmarks.cluster`.

The nodes are network namespaces, joined to each other and to nothing else. Neither can see the folder of
the run's own environment, so it must reach them through Ray.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import psutil

from benchmarks.measure import ISOLATED, OURS, isolate, table

HEAD, OTHER = "10.9.0.1", "10.9.0.2"
RAY = Path(sys.executable).with_name("ray")
JOB = [
    "preset=none",
    "env=heavy:Heavy-v0",
    "actors=4",
    "total_steps=40000",
    "checkpoint.every=4096",
    "--json",
]
ON_RAY = ["deploy=ray", f"deploy.address={HEAD}:6379"]
MODULE = """\
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class Heavy(CartPoleEnv):
    def __init__(self):
        super().__init__()
        self.gravity = 12.0


gymnasium.register("Heavy-v0", "heavy:Heavy", max_episode_steps=200)
"""


def shell(line: str) -> None:
    subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL, cwd="/")


def start_cluster(hidden: Path) -> int:
    """Returns a process of the other node."""
    other = subprocess.Popen([*ISOLATED[:1], *ISOLATED[2:], "sleep", "infinity"])
    time.sleep(1)
    there = f"nsenter --target {other.pid} --net"
    shell(f"ip link add here type veth peer name there netns {other.pid}")
    shell(f"ip address add {HEAD}/24 dev here && ip link set here up")
    shell(f"{there} sh -c 'ip address add {OTHER}/24 dev there && ip link set there up'")
    start = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {hidden} && exec "$@"', "-", str(RAY)]
    start = shlex.join([*start, "start", "--num-cpus", "1", "--resources", '{"TPU": 0}'])
    shell(f"{start} --head --node-ip-address {HEAD} --include-dashboard false")
    shell(f"{there} {start} --address {HEAD}:6379 --node-ip-address {OTHER}")
    return other.pid


def network_of(pid: int) -> Path | None:
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()
    return None


def processes_beside(pid: int) -> list[psutil.Process]:
    network = network_of(pid)
    return [it for it in psutil.process_iter(["cmdline"]) if network_of(it.pid) == network]


def result_of(*arguments: str) -> dict:
    return json.loads(subprocess.run([*OURS, *arguments], stdout=subprocess.PIPE).stdout)


def killed_on(node: int) -> dict:
    """A run whose worker on that node is killed after the first checkpoint."""
    with subprocess.Popen(
        [*OURS, *JOB, *ON_RAY, "deploy.workers=2", "run_dir=killed"], stdout=subprocess.PIPE
    ) as run:
        while run.poll() is None and not list(Path("killed/checkpoints").glob("step-*")):
            time.sleep(0.05)
        (worker,) = (it for it in processes_beside(node) if "ray::Worker" in " ".join(it.info["cmdline"]))
        worker.kill()
        return json.loads(run.stdout.read())


def main() -> None:
    with ExitStack() as stack:
        home, work = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        (work / "heavy.py").write_text(MODULE)
        os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_AUTH_MODE="token")
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex()
        node = start_cluster(work)
        stack.enter_context(chdir(work))
        results = {"Local": result_of(*JOB)}
        for workers in (1, 2):
            results[f"Cluster, {workers}"] = result_of(
                *JOB, *ON_RAY, f"deploy.workers={workers}", f"run_dir={workers}"
            )
        results["A worker on the second node is killed"] = killed_on(node)
        results["Resumed on the cluster"] = result_of("resume", "killed", *ON_RAY, "--json")
        rows = [
            [name, it["status"], it["steps"], it["fingerprint"] or it["error"]]
            for name, it in results.items()
        ]
        table(["Run", "Status", "Steps", "Fingerprint"], rows)
        print("Verified on one machine:", result_of("verify", "2", "--json")["same"])


if __name__ == "__main__":
    isolate()
    main()
