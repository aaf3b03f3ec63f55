"""Training steps a second, beside the peers: `python -m benchmarks.throughput [WORKLOAD ...]`."""

import json
import sys
from functools import partial
from statistics import median

from benchmarks.measure import OURS, PEER, alternate, run, table
from benchmarks.workloads import WORKLOADS

PEERS = {"sb3": "SB3", "sbx": "SBX", "rejax": "rejax"}


def speed(name: str, library: str, threads: int) -> float:
    if library in PEERS:
        line = [*PEER, library, name, threads]
    else:
        compiled = library == "rlharness"
        steps = WORKLOADS[name].steps["rlharness"] // (1 if compiled else 4)
        settings = [f"backend.compile={compiled}", f"backend.threads={threads}", f"total_steps={steps}"]
        line = [*OURS, *WORKLOADS[name].overrides(), *settings, "--json"]
    return json.loads(run(*line).output)["steps_per_second"]


def row(name: str) -> list[str]:
    libraries = ["eager", *WORKLOADS[name].steps]
    jobs = {
        (library, threads): partial(speed, name, library, threads)
        for library in libraries
        for threads in ((2,) if library in ("sbx", "rejax") else (1, 2))
    }
    medians = {key: median(speeds) for key, speeds in alternate(jobs).items()}
    best = {library: max(medians[key] for key in medians if key[0] == library) for library in libraries}
    ours = best["rlharness"]
    peers = [f"{best[peer]:,.0f} ({ours / best[peer]:.2f}×)" if peer in best else "" for peer in PEERS]
    return [name, f"{ours:,.0f}", f"{best['eager']:,.0f}", *peers]


if __name__ == "__main__":
    table(["Workload", "Compiled", "Eager", *PEERS.values()], map(row, sys.argv[1:] or WORKLOADS))
