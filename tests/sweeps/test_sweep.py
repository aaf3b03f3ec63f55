import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import TINY_PPO, command, contents, edit, finished

JOB = (*TINY_PPO, "export.formats=[]")
BASIC, TWO = "hydra/launcher=basic", "hydra.launcher.n_jobs=2"


def results(folder="sweep"):
    return {path.parent.name: json.loads(path.read_text()) for path in Path(folder).glob("*/result.json")}


def fingerprint(*overrides):
    return finished(*JOB, *overrides).result["fingerprint"]


@pytest.mark.parametrize("launcher", [TWO, "hydra/launcher=submitit_local"])
def test_each_run_has_the_bits_that_it_has_alone(cli, launcher):
    status, out, err = cli("-m", *JOB, "seed=3,4", "run_dir=sweep", launcher, "--json")
    assert status == 0, err
    lines = [json.loads(line) for line in out.splitlines()]
    assert [Path(line["dir"]) for line in lines] == [Path(f"sweep/{it}").absolute() for it in (0, 1)]
    assert [line["fingerprint"] for line in lines] == [fingerprint("seed=3"), fingerprint("seed=4")]


def test_a_run_that_fails_crashes_or_is_refused_stops_no_other_and_is_reported(cli):
    toy = "env=gym_toys:Toy-v0", "env.kwargs.fault=nan_reward,exit,null", "algo=ppo,sac"
    status, out, _ = cli(
        "-m", "preset=none", "total_steps=1", *toy, "export.formats=[]", "run_dir=sweep", TWO
    )
    assert status == 1
    assert {name: it["status"] for name, it in results().items()} == {"0": "failed", "4": "finished"}
    assert "run 2 env.kwargs.fault=exit algo=ppo failed: its process exited with status 3" in out
    assert "run 5 env.kwargs.fault=null algo=sac failed: sac needs" in out
    left_out = json.loads(cli("report", "sweep", "--json")[1])["left_out"]
    assert sorted((it["dir"], it["status"]) for it in left_out) == [(f"sweep/{n}", "failed") for n in "01235"]


def test_resume_and_verify_do_only_what_is_left(cli):
    assert cli("-m", *JOB, "checkpoint.every=1", "seed=range(3)", "run_dir=old", BASIC)[0] == 0
    Path("old").rename("sweep")
    whole, untouched = results(), contents("sweep/0")
    Path("sweep/1/result.json").unlink()
    max(Path("sweep/1/checkpoints").iterdir()).unlink()
    shutil.rmtree("sweep/2")
    assert cli("verify", "sweep", BASIC)[:2] == (
        1,
        "Runs: 2 unfinished, 1 verified.\nNext: rlharness resume sweep\n",
    )
    status, out, _ = cli("resume", "sweep", BASIC)
    assert (status, "1 finished before, 2 finished" in out) == (0, True)
    assert {n: it["fingerprint"] for n, it in results().items()} == {
        n: it["fingerprint"] for n, it in whole.items()
    }
    assert contents("sweep/0") == untouched

    edit(Path("sweep/1/config.yaml"), "gamma: 0.9", "gamma: 0.8")
    status, out, _ = cli("verify", "sweep", BASIC)
    assert (
        status,
        "1 verified before, 1 not verified, 1 verified" in out,
        "run 1 seed=1 not verified" in out,
    ) == (
        1,
        True,
        True,
    )


def test_a_sweep_is_extended_as_a_whole_even_if_that_was_cut_short(cli):
    assert cli("-m", *JOB, "seed=0,1", "run_dir=sweep", BASIC)[0] == 0
    shutil.copytree("sweep/1", "short")
    assert cli("resume", "sweep", "total_steps=300", BASIC)[0] == 0
    shutil.rmtree("sweep/1")
    Path("short").rename("sweep/1")
    assert cli("resume", "sweep", BASIC)[0] == 0
    assert results()["1"]["fingerprint"] == fingerprint("seed=1", "total_steps=300", "schedule_steps=200")
    assert cli("resume", "sweep", "total_steps=100")[0] == 2


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_all_but_a_kill_saves_each_run(number):
    line = [sys.executable, "-m", "rlharness", "-m", *JOB, "total_steps=1e9", "backend.compile=false"]
    line += ["seed=range(4)", "run_dir=sweep", TWO]
    with subprocess.Popen(line, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        while sum(it.stat().st_size > 0 for it in Path("sweep").glob("*/metrics.jsonl")) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    deadline = time.monotonic() + 10
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert {name: it["status"] for name, it in results().items()} == dict.fromkeys("01", "interrupted")
        assert len(list(Path("sweep").glob("*/checkpoints/step-*"))) >= 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["algo=pg,ppp"], "Did you mean algo=ppo?"),
        (["seed=range(1000000000)"], "from 1 to 10,000 runs"),
        (["seed=range(0)"], "from 1 to 10,000 runs"),
        (["seed=0,1", "run_dir=a${seed}"], "it cannot vary"),
        (["seed=0,1", "hydra/launcher=joblb"], "joblb"),
        (["seed=0,1", "hydra.launcher.n_jobs=0"], "n_jobs"),
        (["seed=0,1", "hydra.launcher._target_=os.system"], "names no callable"),
        (["seed=0,1", "env=Cartpole-v9", BASIC], "not a registered Gymnasium id"),
    ],
)
def test_bad_input_leaves_no_folder(cli, overrides, message):
    status, _, err = cli("-m", "run_dir=sweep", *overrides)
    assert (status, message in err, list(Path().iterdir())) == (2, True, []), err


def test_a_sweep_is_never_overwritten_and_its_code_is_never_imported(cli):
    assert cli("-m", *JOB, "seed=0,1", "run_dir=sweep", BASIC)[0] == 0
    before = contents("sweep")
    assert cli("-m", *JOB, "seed=5", "run_dir=sweep")[0] == cli(*JOB, "run_dir=sweep")[0] == 2
    assert "Name one of its runs" in cli("eval", "sweep")[2]
    assert contents("sweep") == before

    Path("sweep/trap.py").write_text("open(__file__ + '.ran', 'w')")
    edit(Path("sweep/0/config.yaml"), "plugins: []", "plugins: [trap, sweep.trap]")
    os.chdir("sweep")
    assert "2 verified" in command("verify", ".", BASIC).stdout
    assert not Path("trap.py.ran").exists()
