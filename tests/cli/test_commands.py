import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import yaml

from rlharness.runs.folder import new_folder
from support import TINY_PG, TINY_PPO, command


def test_list_shows_each_plugin_with_its_package_and_options(cli):
    plugins = {(one["kind"], one["name"]): one for one in json.loads(cli("list", "--json")[1])}
    assert (plugins["algo", "ppo"]["package"], plugins["env", "chain"]["package"]) == ("rlharness", "toys")
    assert {kind for kind, _ in plugins} == {
        "algo",
        "env",
        "agent",
        "backend",
        "deploy",
        "buffer",
        "exporter",
        "logger",
    }
    text = cli("list", "algorithms")[1]
    assert ("algo.clip=0.2" in text, "env=" in text) == (True, False)


def test_cfg_job_prints_the_config_and_writes_nothing(cli):
    config = yaml.safe_load(cli("algo=pg", "--cfg", "job", "seed=4")[1])
    assert (config["seed"], config["algo"]["name"]) == (4, "pg")
    assert not list(Path().iterdir())


def test_runs_started_in_one_second_get_different_folders():
    assert len({new_folder(Path("outputs"), "same") for _ in range(5)}) == 5


def test_a_clean_run_prints_plain_lines_a_summary_and_no_warning():
    done = command(*TINY_PPO, PYTHONWARNINGS="default")
    assert done.returncode == 0
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Training", *["step"] * 4]
    for words in ("Score", "Check restore", "Check onnx", "export/policy.onnx", "rlharness eval outputs/"):
        assert words in done.stdout


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with subprocess.Popen([sys.executable, "-m", "rlharness", *TINY_PPO], stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert (b"%|" in shown, b"steps/s" in shown, b"step 64 of" in shown) == (True, True, False)


def test_help_does_not_wait_for_torch():
    done = command("--help", PYTHONPROFILEIMPORTTIME="1")
    assert ("algo=pg env=cartpole" in done.stdout, "torch" in done.stderr) == (True, False)


def test_a_terminal_that_knows_only_ascii_still_gets_the_summary():
    done = command(*TINY_PG, "run_dir=é", PYTHONIOENCODING="ascii")
    assert (done.returncode, "Score" in done.stdout) == (0, True)
