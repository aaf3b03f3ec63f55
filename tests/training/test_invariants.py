"""What must never change the bits, for every registered algorithm and for one in plain PyTorch."""

import functools
import json
import shutil
from pathlib import Path

import pytest

from rlharness.core.registry import Registry
from rlharness.runs.folder import RunFolder
from support import (
    CONTINUOUS,
    KEEP_ALL,
    REPLAYING,
    ROOT,
    TINY,
    TINY_REPLAY,
    TOY,
    command,
    crashed,
    finished,
    registry_with_toys,
)

BUILT_IN = Registry().names("algo")
every_algorithm = pytest.mark.parametrize("algo", [*BUILT_IN, "plain"])


def job(algo, env=None):
    """A few iterations, by default on an environment that draws from the global generators."""
    options = registry_with_toys().find("algo", algo).plugin.config
    short = (
        TINY_REPLAY if algo in REPLAYING else ["algo.rollout_steps=16"] * hasattr(options, "rollout_steps")
    )
    toy = (TOY, "env.kwargs.fault=globals", *["env.kwargs.action=scalar"] * (algo in CONTINUOUS))
    return (*TINY, f"algo={algo}", *([f"env={env[algo in CONTINUOUS]}"] if env else toy), *short)


def bits(folder):
    fingerprint = json.loads(Path(folder, "result.json").read_text())["fingerprint"]
    return fingerprint, Path(folder, "export/policy.onnx").read_bytes()


@functools.cache
def usual(algo):
    return bits(finished(*job(algo)).dir)


@every_algorithm
@pytest.mark.parametrize(
    "settings",
    [
        "eval.every=1 eval.episodes=2 eval.env.max_episode_steps=9",
        "fingerprint.every=1",
        "checkpoint.every=1 checkpoint.keep=1",
        "env.workers=1",
        "env.workers=3 eval.every=100 checkpoint.every=1",
        "eval.env.workers=2",
    ],
)
def test_watching_saving_and_workers(algo, settings):
    assert bits(finished(*job(algo), *settings.split()).dir) == usual(algo)


@every_algorithm
def test_workers_on_one_of_gymnasiums_own_environments(algo):
    stock = job(algo, ("CartPole-v1", "Pendulum-v1"))
    assert bits(finished(*stock, "env.workers=2").dir) == bits(finished(*stock).dir)


@every_algorithm
def test_earlier_runs_in_the_process(algo):
    first, other, last = (bits(finished(*job(algo), f"seed={seed}").dir) for seed in (0, 1, 0))
    assert first == last == usual(algo)
    assert (other[0] != first[0], other[1] != first[1]) == (True, True)


@every_algorithm
def test_stopping_and_resuming_with_other_workers(cli, algo):
    run = finished(*job(algo), *KEEP_ALL)
    copy = crashed(run, "copy", RunFolder(run.dir).saved()[0])
    assert cli("resume", copy, "env.workers=2")[0] == 0
    assert bits(copy) == usual(algo)


@pytest.mark.parametrize("algo", BUILT_IN)
def test_another_process_with_other_hashes_and_threads_from_the_stored_config(algo):
    variables = {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "2", "PYTHONPATH": str(ROOT / "tests")}
    done = command("--config-dir", finished(*job(algo)).dir, "run_dir=again", **variables)
    assert done.returncode == 0, done.stderr
    assert bits("again") == usual(algo)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
@pytest.mark.parametrize("algo", [name for name in BUILT_IN if name != "ddpg"])  # which is td3's code
def test_a_cold_or_warm_cache_and_a_compiled_resume(cli, algo, monkeypatch, tmp_path):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path / "cache"))
    compiled = (*job(algo, ("cartpole", "pendulum")), *KEEP_ALL, "backend.compile=true")
    cold = finished(*compiled)
    monkeypatch.delattr("rlharness.backends.builds.build")
    warm = finished(*compiled)
    copy = crashed(cold, "copy", RunFolder(cold.dir).saved()[0])
    assert cli("resume", copy)[0] == 0
    assert bits(cold.dir) == bits(warm.dir) == bits(copy)
