"""Training beside the peers: `python -m benchmarks.throughput [targets | wide | gpu | WORKLOAD ...]`."""

import json
import sys
import tempfile
import timeit
from collections.abc import Iterable
from functools import partial
from statistics import median
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.measure import OURS, PEER, alternate, run, table, trainer_for, with_cache
from benchmarks.workloads import GPU, TARGETS, WIDE, WORKLOADS

GROUPS = {"targets": TARGETS, "wide": WIDE, "gpu": GPU}
PEERS = {"sb3": "SB3", "sbx": "SBX", "rejax": "rejax"}
AIMS = {
    "ppo-gym": "5×, 10× SBX",
    "ppo-small": "1×, 2× rejax",
    "ppo-wide": "1.3×, 2× rejax",
    "dqn-gym": "4×, 8× SBX",
    "dqn": "1.5×, 3× rejax",
    "sac": "1× rejax, 90% of the limit",
    "ppo-gpu": "1×, 2× rejax",
}


class Sample(NamedTuple):
    speed: float
    other_seconds: float  # of the process, outside its training
    megabytes: float
    threads: int


class Result(NamedTuple):
    name: str
    best: dict[str, Sample]  # medians, by library
    cold: Sample


def sample(name: str, library: str, threads: int, cache: str) -> Sample:
    line = [*PEER, library, name, threads]
    if library not in PEERS:
        work, device = WORKLOADS[name], "cuda" if name in GPU else "cpu"
        settings = [
            f"backend={device}",
            f"backend.compile={library == 'compiled'}",
            f"backend.threads={threads}",
        ]
        line = [
            *with_cache(cache),
            *OURS,
            *work.overrides(),
            *settings,
            f"total_steps={work.steps[library]}",
            "--json",
        ]
    done = run(*line)
    result = json.loads(done.output.splitlines()[-1])
    return Sample(result["steps_per_second"], done.seconds - result["train_seconds"], done.megabytes, threads)


def measure(name: str) -> Result:
    """JAX takes all the cores that it finds. The others get the better of one and two threads, or one."""
    counts = (1, 2) if name in TARGETS else (1,)
    with tempfile.TemporaryDirectory() as cache:
        cold, *_ = [sample(name, "compiled", threads, cache) for threads in counts]
        jobs = {
            (library, threads): partial(sample, name, library, threads, cache)
            for library in WORKLOADS[name].steps
            for threads in ((2,) if library in ("sbx", "rejax") else counts)
        }
        medians = [
            (key[0], Sample(*map(median, zip(*it, strict=True)))) for key, it in alternate(jobs).items()
        ]
    return Result(name, dict(sorted(medians)), cold)


def most_flops(threads: int) -> float:
    """A second, in a product of large float32 matrices."""
    torch.set_num_threads(threads)
    left, right, out = torch.rand(3, 1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(partial(torch.mm, left, right, out=out), number=1, repeat=50))


def share_of_limit(name: str, ours: Sample) -> str:
    """Of the time, what the products and convolutions of an iteration would take at that rate."""
    with (
        trainer_for([*WORKLOADS[name].overrides(), "backend.compile=false"]) as trainer,
        FlopCounterMode(display=False) as counter,
    ):
        trainer.iterate()
    share = counter.get_total_flops() / trainer.steps * ours.speed / most_flops(ours.threads)
    return f"{share:.0%} of {ours.threads}"


def speeds(result: Result, peers: Iterable[str]) -> list[str]:
    name, best, _ = result
    ours, eager = best["compiled"], best["eager"]
    cells = [
        f"{best[it].speed:,.0f} ({ours.speed / best[it].speed:.2f}×)" if it in best else "" for it in peers
    ]
    lead = f" ({eager.speed / best['sb3'].speed:.2f}×)" if "sb3" in best else ""
    share = "" if name in GPU else share_of_limit(name, ours)
    return [name, f"{ours.speed:,.0f}", f"{eager.speed:,.0f}{lead}", *cells, share]


def costs(result: Result, peers: Iterable[str]) -> list[str]:
    name, best, cold = result
    ours = best["compiled"]
    share = f" ({ours.megabytes / best['sb3'].megabytes:.2f}×)" if "sb3" in best else ""
    theirs = [
        f"{best[it].other_seconds:.1f} s, {best[it].megabytes:,.0f} MB" if it in best else "" for it in peers
    ]
    return [
        name,
        f"{cold.other_seconds:.1f} s",
        f"{ours.other_seconds:.1f} s, {ours.megabytes:,.0f} MB{share}",
        *theirs,
    ]


def main(*chosen: str) -> None:
    names, results = [name for word in chosen for name in GROUPS.get(word, [word])], []
    peers = {key: title for key, title in PEERS.items() if any(key in WORKLOADS[it].steps for it in names)}
    has_aims = not AIMS.keys().isdisjoint(names)

    def row(name: str) -> list[str]:
        results.append(measure(name))
        return speeds(results[-1], peers) + [AIMS.get(name, "")] * has_aims

    heading = ["Steps a second", "Compiled", "Eager (to SB3)", *peers.values(), "Of the limit, on cores"]
    table(heading + ["Floor, goal"] * has_aims, map(row, names))
    heading = ["Outside training", "Cold", "Warm (memory to SB3's)", *peers.values()]
    table(heading, (costs(it, peers) for it in results))


if __name__ == "__main__":
    main(*sys.argv[1:] or ["targets", "wide"])
