"""Runs whole processes, and prints tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

ROOT = Path(__file__).parents[1]
OURS = (sys.executable, "-m", "rlharness")
PEER_PYTHON = ROOT / ".venv-peers/bin/python"
PEER = (PEER_PYTHON, "-m", "benchmarks.peer")
ROUNDS = 3
# Put before a command, it gives it a network with nothing but loopback. Ray is never started outside one.
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")
# A process's peak memory starts at that of its parent, so a small one stands between.
STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, code, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
times = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print("\\n", os.waitstatus_to_exitcode(code), *times, usage.ru_maxrss, file=sys.stderr)
"""

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Process(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory


def run(*line: object, status: int = 0) -> Process:
    """Run a command in an empty folder. It must end with `status`."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-S", "-c", STOPWATCH, *map(str, line)]
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    errors, _, last = done.stderr.rstrip().rpartition("\n")
    if done.returncode or int(last.split()[0]) != status:
        raise SystemExit(f"{line} failed:\n{errors}\n{last}")
    seconds, cpu_seconds, memory = map(float, last.split()[1:])
    return Process(done.stdout, seconds, cpu_seconds, memory / (2**20 if sys.platform == "darwin" else 2**10))


def with_cache(folder: object) -> list[str]:
    """Put before a command, it lets it reuse only what has been compiled into this folder."""
    return ["env", f"RLHARNESS_CACHE={folder}", f"TMPDIR={folder}"]


@contextmanager
def trainer_for(overrides: Sequence[str]) -> Iterator[Any]:
    """The import is late, as the peers' environment uses this module too."""
    from rlharness.config.compose import compose
    from rlharness.core.registry import Registry
    from rlharness.training.assembly import build_trainer
    from rlharness.training.components import build_backend, build_deployment

    config = compose(list(overrides), Registry())
    with (
        (backend := build_backend(config)).activated(),
        closing(build_deployment(config)) as deployment,
        closing(build_trainer(config, backend, deployment)) as trainer,
    ):
        yield trainer


def isolate() -> None:
    """Start this program again, off the network, and so that all that it starts ends with it."""
    if "RLHARNESS_ISOLATED" not in os.environ:
        os.environ["RLHARNESS_ISOLATED"] = "1"
        own_processes = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
        os.execvp(ISOLATED[0], [*ISOLATED, *own_processes, sys.executable, *sys.orig_argv[1:]])


def alternate(jobs: Mapping[Key, Callable[[], Value]], rounds: int = ROUNDS) -> dict[Key, list[Value]]:
    """Each job once a round, so that a slow spell of the machine falls on all of them."""
    results = [{key: job() for key, job in jobs.items()} for _ in range(rounds)]
    return {key: [result[key] for result in results] for key in jobs}


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
