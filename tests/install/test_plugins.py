"""Each scaffold and each package of plugins/, installed beside a wheel of rlharness."""

import json
from pathlib import Path

import pytest

from installing import call, pip
from rlharness.core.kinds import KINDS
from support import ROOT, TINY_REPLAY

SMALL = "preset=none env.num_envs=4 eval.episodes=3 schedule_steps=600"
WORKERS = "env=CartPole-v1 env.workers=2"
DQN = " ".join(["algo=dqn", *TINY_REPLAY])
# One process for all commands, as each would spend seconds on imports.
COMMANDS = """
import sys
from rlharness.cli.dispatch import main
sys.exit(next((line for line in sys.argv[1:] if main(line.split())), 0))
"""


def expect_every_verb_to_work(python, jobs, sweep):
    """The first job must be the first run of the sweep."""
    lines = [
        f"-m {SMALL} {sweep} total_steps=600 run_dir=sweep hydra/launcher=joblib hydra.launcher.n_jobs=2"
    ]
    for index, job in enumerate(jobs):
        lines += [f"{SMALL} {job} total_steps=300 run_dir=run{index}", f"resume run{index} total_steps=600"]
        lines += [f"verify run{index}", f"export run{index} --out models{index}"]
    call(python, "-c", COMMANDS, *lines)
    resumed, launched = (json.loads(Path(it, "result.json").read_text()) for it in ("run0", "sweep/0"))
    assert resumed["fingerprint"] == launched["fingerprint"]


def test_each_scaffold_installs_trains_and_passes_its_own_tests(python, source, cli, request):
    for kind in KINDS:
        assert cli("new-plugin", kind, "my-first", "--dir", f"packages/{kind}")[0] == 0
    pip(python, "install", source, *(f"--editable=packages/{kind}" for kind in KINDS))
    listing = call(python.with_name("rlharness"), "list")
    for kind in KINDS:
        assert f"{KINDS[kind].key}=my-first  (rlharness-{kind}-my-first 0.1.0)" in listing

    others = "agent=my-first backend=my-first deploy=my-first export.formats=my-first logger=my-first"
    jobs = [f"algo=my-first {WORKERS} {others}", f"{DQN} algo.buffer=my-first env=my-first"]
    expect_every_verb_to_work(python, jobs, sweep=f"{jobs[0]} env=CartPole-v1,my-first".replace(WORKERS, ""))
    assert Path("models0/policy.ts").exists()
    assert Path("sweep/1/scores.txt").exists()
    quick = [] if request.config.getoption("--full") else ["-k", "not process"]
    assert " passed" in call(python, "-m", "pytest", "-q", "packages", *quick)


def test_each_package_installs_trains_and_passes_its_own_tests(python, source, request):
    pip(python, "install", source, *(packages := sorted(ROOT.glob("plugins/*"))))
    others = "agent=fourier backend=profiled export.formats=ort logger=[csv,mlflow]"
    jobs = [f"algo=pqn {WORKERS} {others}", "algo=cem env=corridor", f"{DQN} algo.buffer=recent"]
    expect_every_verb_to_work(python, jobs, sweep=f"algo=pqn,cem {WORKERS} {others}")
    assert Path("models0/policy.ort").exists()
    assert Path("sweep/1/metrics.csv").exists()

    quick = (
        [] if request.config.getoption("--full") else ["-k", "not keeps_the_promises or contract or resume"]
    )
    assert " passed" in call(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *packages, *quick)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["algo", "PPO"], "rlharness offers algo=ppo already"),
        (["env", "hopper"], "rlharness offers env=hopper already"),
        (["algo", "my algo"], "cannot be a plugin's name"),
        (["algo", "../up"], "cannot be a plugin's name"),
        (["algo", "null"], "a meaning of its own"),
        (["enviroment", "mine"], "is not a kind of plugin"),
        (["algo", "mine", "--dir", "."], "README.md exists already"),
        (["algo", "mine", "--dir", "README.md"], "cannot be written"),
    ],
)
def test_a_scaffold_that_is_refused_writes_nothing(arguments, message, cli):
    Path("README.md").write_text("mine")
    status, _, err = cli("new-plugin", *arguments)
    assert (status, message in err) == (2, True), err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
