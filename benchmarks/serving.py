"""`rlharness serve` beside FastAPI. It needs Linux and wrk. The server gets one core, the load another."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil

import rlharness
from benchmarks.measure import OURS, PEER_PYTHON, ROOT, alternate, table

INFER = "/v2/models/policy/infer"
SCRIPT = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", io.open(%s):read("*a"), "application/json"
function done(all, latency)
    local e = all.errors
    local errors = e.connect + e.read + e.write + e.status + e.timeout
    print(all.requests, all.duration, latency:percentile(99), errors)
end
"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Load(NamedTuple):
    requests: float
    microseconds: float
    p99: float
    errors: float


def on_core(index: int, *line: object) -> list[str]:
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[index]), *map(str, line)]


def health_seconds(url: str) -> float:
    started = time.perf_counter()
    DIRECT.open(f"{url}/v2/health/ready").close()
    return time.perf_counter() - started


@contextmanager
def server(library: str, file: Path) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ours, theirs = (*OURS, "serve", file, "--port"), (PEER_PYTHON, "-m", "benchmarks.fastapi_server", file)
    line = on_core(0, *(ours if library == "rlharness" else theirs), port)
    with psutil.Popen(line, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    health_seconds(url := f"http://127.0.0.1:{port}")
                    break
                time.sleep(0.1)
            yield url, process
        finally:
            process.terminate()


def load(url: str, body: str, seconds: int, connections: int = 16) -> Load:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_text(body)
        (script := Path(folder, "load.lua")).write_text(SCRIPT % json.dumps(f"{folder}/body"))
        line = on_core(
            -1, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", "-s", script, url
        )
        return Load(*map(float, subprocess.check_output(line).split()[-4:]))


def numbers(count: int) -> list[float]:
    return np.random.default_rng(0).normal(size=count).astype("f").tolist()


def request(rows: int, width: int = 4) -> str:
    tensor = {"name": "obs", "shape": [rows, width], "datatype": "FP32", "data": numbers(rows * width)}
    return json.dumps({"inputs": [tensor]})


def throughput(file: Path, label: str, path: str, body: str) -> list[str]:
    def measured(library: str) -> Load:
        with server(library, file) as (url, _):
            load(url + path, body, 1)
            if (result := load(url + path, body, 4)).errors:
                raise SystemExit(f"{library} gave {result.errors} errors for {label}.")
            return result

    libraries = ["rlharness", "fastapi"] if path == INFER else ["rlharness"]
    sides = alternate({library: partial(measured, library) for library in libraries}).values()
    rates = [median(1e6 * it.requests / it.microseconds for it in side) for side in sides]
    tails = [median(it.p99 / 1e3 for it in side) for side in sides]
    cells = [f"{rate:,.0f} (p99 {tail:.1f} ms)" for rate, tail in zip(rates, tails, strict=True)]
    return [label, *cells, f"{rates[0] / rates[1]:.2f}×"] if len(cells) > 1 else [label, *cells, "", ""]


def health_under_load(library: str, file: Path) -> list[str]:
    with server(library, file) as (url, _), ThreadPoolExecutor() as pool:
        heavy, waits = pool.submit(load, url + INFER, request(2000, 348), 8, 2), []
        while not heavy.done():
            waits.append(1e3 * health_seconds(url))
            time.sleep(0.01)
    done = heavy.result()
    return [library, f"{done.requests - done.errors:.0f}", f"{max(waits):.0f}"]


def endurance(file: Path) -> list[str]:
    with server("rlharness", file) as (url, process):
        loads, memory = [], []
        while sum(it.requests for it in loads) < 1e6:
            loads.append(load(url + INFER, request(1), 5))
            memory.append(process.memory_info().rss / 2**20)
    totals = [f"{sum(getattr(it, key) for it in loads):,.0f}" for key in ("requests", "errors")]
    return [*totals, *(f"{memory[at]:.1f}" for at in (0, len(memory) // 2, -1))]


def main() -> None:
    with tempfile.TemporaryDirectory() as models:
        (small,) = rlharness.build("env=cartpole").agent.export(f"{models}/policy.onnx")
        (wide,) = rlharness.build("env=Humanoid-v5").agent.export(f"{models}/wide/policy.onnx")
        cases = [(f"v2, {rows:,} × 4", INFER, request(rows)) for rows in (1, 40, 400, 4000)]
        cases.append(("`/act`, one observation", "/act", json.dumps({"obs": numbers(4)})))
        table(
            ["Requests a second", "rlharness", "FastAPI", "Ratio (floor 2×, goal 4× for one row)"],
            (throughput(small, *it) for it in cases),
        )
        rows = (health_under_load(library, wide) for library in ("rlharness", "fastapi"))
        table(["Server", "Large requests", "Longest health check, ms"], rows)
        table(["Requests", "Errors", "MB after 5 s", "Halfway", "At the end"], [endurance(small)])


if __name__ == "__main__":
    main()
