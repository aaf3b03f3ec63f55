"""The main job, installed outside the checkout. Only the heavy dependencies are borrowed from this Python."""

import json
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from benchmarks.learning import score_in_gymnasium
from served import serving
from support import ROOT, command, git, parts_of


def call(*line):
    return subprocess.run(list(map(str, line)), check=True, capture_output=True, text=True).stdout


def pip(python, *arguments):
    call(python, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-build-isolation")


@pytest.fixture
def python(tmp_path):
    return environment(tmp_path, lambda name: "rlharness" not in name and name != "__pycache__")


def environment(tmp_path, is_borrowed):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    site = call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    for item in Path(sysconfig.get_path("purelib")).iterdir():
        if is_borrowed(item.name):
            Path(site, item.name).symlink_to(item)
    return python


@pytest.fixture
def source(tmp_path):
    for name in ("rlharness", "conf"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


def expect_the_main_job_to_work(python, algo):
    assert "venv" in call(python, "-c", "import rlharness; print(rlharness.__file__)")
    done = command(
        f"algo={algo}", "env=cartpole", "run_dir=run", "--json", python=python, PATH=str(python.parent)
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["eval"]["mean"] >= 475
    assert score_in_gymnasium("run/export/policy.onnx", "CartPole-v1", 10) >= 475


def test_from_a_wheel_with_no_compiler_and_with_the_example_plugin(python, source):
    pip(python, "wheel", source, "--wheel-dir", "dist")
    pip(python, "install", *Path("dist").glob("*.whl"), ROOT / "plugins/rlharness-example")
    expect_the_main_job_to_work(python, "pg")

    script = python.with_name("rlharness")
    assert "algo=cem  (rlharness-example 0.1.0)" in call(script, "list")
    result = json.loads(
        call(script, "algo=cem", "env=corridor", "env.num_envs=64", "total_steps=2e4", "--json")
    )
    assert result["eval"]["mean"] > -7  # the best is about -4.6, and walking one way only scores -27


def test_from_a_git_url(python, source):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the source"]):
        git("-C", source, *arguments)
    pip(python, "install", f"git+{source.as_uri()}")
    expect_the_main_job_to_work(python, "ppo")
    assert f"rlharness @ git+{source.as_uri()}@" in Path("run/requirements.txt").read_text()


def test_the_server_needs_only_its_own_requirements(source, tmp_path):
    lines = (ROOT / "requirements-serve.txt").read_text().splitlines()[1:]
    wanted, files = [Requirement(line) for line in lines], set()
    while wanted:
        if not (it := wanted.pop()).marker or it.marker.evaluate({"extra": ""}):
            files |= {file.parts[0] for file in metadata.files(it.name)}
            wanted += map(Requirement, metadata.requires(it.name) or ())
    python = environment(tmp_path, (files - {"__pycache__"}).__contains__)
    call(sys.executable, "-m", "pip", "wheel", source, "--no-deps", "--no-index", "--no-build-isolation")
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *Path().glob("*.whl"),
    )
    assert "can only serve and inspect" in command("list", python=python).stderr

    (file,) = parts_of("agent=gru").agent.export("policy.onnx")
    assert "state.hidden" in command("inspect", file, python=python).stdout
    script = "from rlharness.serving import Policy; print(Policy('policy.onnx').predict([0, 0, 1, 0]))"
    with serving(file, python=python) as server:
        assert server.ask("/act", {"obs": [0, 0, 1, 0], "is_first": True})[1]["action"] == int(
            call(python, "-c", script)
        )
