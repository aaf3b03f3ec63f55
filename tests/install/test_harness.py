"""The main job, installed outside the checkout."""

import json
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks.learning import score_in_gymnasium
from installing import call, environment, pip
from served import serving
from support import ROOT, command, git, parts_of


def expect_the_main_job_to_work(python, algo):
    assert "venv" in call(python, "-c", "import rlharness; print(rlharness.__file__)")
    done = command(
        f"algo={algo}", "env=cartpole", "run_dir=run", "--json", python=python, PATH=str(python.parent)
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["eval"]["mean"] >= 475
    assert score_in_gymnasium("run/export/policy.onnx", "CartPole-v1", 10) >= 475


def test_from_a_wheel_with_no_compiler(python, source):
    pip(python, "wheel", source, "--wheel-dir", "dist")
    pip(python, "install", *Path("dist").glob("*.whl"))
    expect_the_main_job_to_work(python, "pg")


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
