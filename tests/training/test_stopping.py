"""Real processes, stopped in the ways that happen."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from benchmarks import kills
from rlharness.runs.folder import RunFolder
from support import KEEP_ALL, ROOT, TINY_PPO, TOY, crashed, finished

LONG = (*TINY_PPO, "total_steps=1e9", "backend.compile=false", "run_dir=run")


@contextmanager
def running(*arguments, until, **settings):
    """A run in a process group of its own, once a file that matches `until` exists."""
    line = [sys.executable, "-m", "rlharness", *arguments]
    settings |= {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
        "start_new_session": True,
    }
    with subprocess.Popen(line, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, **settings) as process:
        try:
            while process.poll() is None and not any(Path().glob(until)):
                time.sleep(0.02)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_saves_and_names_the_resume_command(cli, number):
    job = (*LONG, TOY, "env.workers=2", "checkpoint.every=0")
    with running(*job, until="run/fingerprints.jsonl") as process:
        status, _, error = cli("resume", "run")
        assert (status, "being written by another process" in error) == (2, True)
        os.killpg(process.pid, number)
        output, _ = process.communicate()
    assert (process.returncode, "rlharness resume run" in output, "Traceback" in output) == (
        128 + number,
        True,
        False,
    )
    result = json.loads(Path("run/result.json").read_text())
    assert (result["status"], RunFolder(Path("run")).saved()) == ("interrupted", [result["steps"]])

    total = f"total_steps={result['steps'] + 100}"
    assert cli("resume", "run", total)[0] == 0
    assert kills.outcome(Path("run")) == kills.outcome(
        finished(*job, total, "schedule_steps=1e9", "run_dir=b").dir
    )


def test_a_run_saves_though_nobody_reads_its_output_any_more():
    Path("now").touch()
    with running(*TINY_PPO, "run_dir=run", until="now") as process:
        process.stdout.close()
        process.wait()
    assert json.loads(Path("run/result.json").read_text())["status"] == "finished"


def test_no_worker_outlives_a_killed_parent_even_in_the_middle_of_a_step():
    with running(*LONG, TOY, "env.workers=2", "env.kwargs.fault=hang", until="hanging-*") as process:
        process.kill()
        # The pipe ends only when the workers, which share it, are gone too.
        assert process.communicate(timeout=30)[0].startswith("Training")


def test_a_full_disk_stops_the_run_with_the_cause_and_leaves_the_last_checkpoint(cli):
    run = finished(*TINY_PPO, *KEEP_ALL)
    copy = crashed(run, "copy", 64)
    room = RunFolder(copy).checkpoint(64).stat().st_size - 500

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with running("resume", "copy", until="never", preexec_fn=limit_files) as process:
        output, _ = process.communicate()
    assert (process.returncode, "Traceback" in output) == (1, False)
    assert "after step 128" in output
    assert "File too large" in output
    assert [path.name for path in (copy / "checkpoints").iterdir()] == ["step-000000000064.safetensors"]
    assert cli("resume", copy)[0] == 0
    assert kills.outcome(copy) == kills.outcome(run.dir)


def test_kills_at_random_moments_lose_nothing(tmp_path):
    counts = kills.torment((*kills.PPO, "env=CartPole-v1", "env.workers=2", "total_steps=4000"), 6, tmp_path)
    assert (counts["kills"], counts["same"], counts["different"]) == (6, counts["runs"], 0)
