import json
import shutil
from pathlib import Path

import pytest

from benchmarks.kills import outcome
from rlharness.runs import checkpoints
from rlharness.runs.folder import RunFolder
from support import (
    KEEP_ALL,
    TINY,
    TINY_PG,
    TINY_PPO,
    TOY,
    contents,
    crashed,
    edit,
    finished,
    lines_of,
    run_of,
)

HOOKED = (*TINY_PPO, "env=gym_toys:Hooked-v0", "eval.max_steps=10")
JOBS = {
    "ppo": (*TINY_PPO, "env=pendulum", "algo.lr_final_share=0", "eval.every=128", "fingerprint.every=2"),
    "pg": (*TINY_PG, "env=CartPole-v1"),
    "gym": (*TINY_PPO, "env=Pendulum-v1"),
    "memory": (*TINY_PPO, "env=recall", "agent=recurrent"),
    "hooks": HOOKED,
    "hooks-and-time-limit": (*HOOKED, "env.max_episode_steps=21", "env.workers=2"),
}
SIMULATORS = {
    "LunarLander-v3": "Box2D",
    "BipedalWalker-v3": "Box2D",
    "Hopper-v5": "mujoco",
    "ALE/Pong-v5": "ale_py",
}


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_resume_from_any_checkpoint_or_none_ends_like_the_unbroken_run(cli, job):
    run = finished(*job, *KEEP_ALL)
    for step in (0, *RunFolder(run.dir).saved()[:-1]):
        copy = crashed(run, str(step), step)
        assert cli("resume", copy)[0] == 0
        assert outcome(copy) == outcome(run.dir)
        assert [entry["step"] for entry in manifest(copy)["resumes"]] == [step]


@pytest.mark.parametrize("env_id", SIMULATORS)
def test_simulators_resume_in_the_middle_of_a_later_episode(cli, env_id):
    pytest.importorskip(SIMULATORS[env_id])
    small = ["env.kwargs.obs_type=ram"] if env_id.startswith("ALE") else []
    job = (f"env={env_id}", *small, "env.num_envs=2", "env.max_episode_steps=30", "eval.episodes=1")
    run = finished(*TINY_PPO, *job, *KEEP_ALL)
    assert cli("resume", copy := crashed(run, "copy", 160))[0] == 0
    assert outcome(copy) == outcome(run.dir)


def test_a_checkpoint_with_hooks_does_not_grow_with_the_episode():
    folder = RunFolder(finished(*HOOKED, *KEEP_ALL, "total_steps=1500").dir)
    first, *_, last = (folder.checkpoint(step).stat().st_size for step in folder.saved())
    assert last < first + 200


def test_an_extended_run_equals_a_longer_one_and_verifies(cli):
    job = (*TINY_PPO, "algo.lr_final_share=0.1")
    short, long = finished(*job), finished(*job, "schedule_steps=200", "total_steps=500")
    model = (short.dir / "export/policy.onnx").read_bytes()
    assert cli("resume", short.dir, "total_steps=5e2")[0] == 0
    assert (short.dir / "export-step-256/policy.onnx").read_bytes() == model
    assert outcome(short.dir) == outcome(long.dir)
    assert manifest(short.dir)["resumes"][0]["total_steps"] == 500
    assert json.loads(cli("verify", short.dir, "--json")[1])["steps"] == 512
    assert cli("verify", short.dir)[0] == 0


@pytest.mark.parametrize(
    ("override", "status", "words"),
    [
        ("total_steps=256", 0, "already finished"),
        ("total_steps=100", 2, "less than the 256 steps"),
        ("total_steps=many", 2, "must be a whole number"),
        ("algo.lr=1", 2, "cannot change algo.lr"),
    ],
)
def test_a_resume_with_nothing_to_do_changes_nothing(cli, override, status, words):
    before = contents(folder := finished(*TINY_PPO).dir)
    done, _, error = cli("resume", folder, override)
    assert (done, words in error, contents(folder)) == (status, True, before)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-50], lambda data: data[:-1] + bytes([not data[-1]])]
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(cli, damage):
    run = finished(*TINY_PPO, *KEEP_ALL)
    file = RunFolder(copy := crashed(run, "copy", 192)).checkpoint(192)
    file.write_bytes(damaged := damage(file.read_bytes()))
    status, _, error = cli("resume", copy)
    assert (status, f"{file} is damaged" in error, "from step 128" in error) == (0, True, True)
    assert (outcome(copy), file.with_suffix(".damaged").read_bytes()) == (outcome(run.dir), damaged)


def test_a_checkpoint_of_a_newer_format_is_refused(cli, monkeypatch):
    copy = crashed(finished(*TINY_PPO, *KEEP_ALL), "copy", 128)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", 2)
        checkpoints.save({}, RunFolder(copy).checkpoint(192))
    before = contents(copy)
    status, _, error = cli("resume", copy)
    assert (status, "needs a newer rlharness" in error, contents(copy)) == (2, True, before)


@pytest.mark.parametrize("algo", [TINY_PG, TINY_PPO], ids=["pg", "ppo"])
@pytest.mark.parametrize("fault", ["clock", "own_generator", "memory"])
def test_an_environment_that_does_not_replay_is_never_passed_off_as_exact(cli, algo, fault):
    job = (*algo, TOY, f"env.kwargs.fault={fault}", "checkpoint.every=250", "total_steps=400")
    status, _, error = cli(*job, "run_dir=run")
    assert status == 1
    assert error.index("warning: gym_toys:Toy-v0 cannot be restored exactly") < error.rindex("step 4")

    edit(Path("run/manifest.json"), '"unresumable": "', '"forgotten": "')  # the resume must find it too
    before = contents("run")
    status, _, error = cli("resume", "run", "total_steps=600")
    assert (status, "Toy-v0" in error, "--inexact" in error, contents("run")) == (1, True, True, before)

    status, output, _ = cli("resume", "run", "total_steps=600", "--inexact", "--json")
    assert (status, json.loads(output)["exact"]) == (0, False)
    assert "new episodes" in manifest("run")["inexact"][0]
    iterations = [line["iteration"] for line in lines_of(Path("run/metrics.jsonl"))]
    assert iterations == list(range(1, len(iterations) + 1))


def test_a_failed_restore_check_is_remembered(cli):
    status, _, error = cli("resume", run_of(*TINY, "algo=secretive").dir, "total_steps=600")
    assert (status, "--inexact" in error) == (1, True)


def test_inexact_changes_nothing_for_a_run_that_restores(cli):
    run = finished(*TINY_PPO, TOY, *KEEP_ALL)
    assert cli("resume", copy := crashed(run, "copy", 64), "--inexact")[0] == 0
    assert outcome(copy) == outcome(run.dir)


def test_a_resume_with_an_edited_config_is_marked_inexact(cli):
    copy = crashed(finished(*TINY_PPO, *KEEP_ALL), "copy", 64)
    edit(copy / "config.yaml", "gamma: 0.99", "gamma: 0.9")
    _, output, error = cli("resume", copy, "--json")
    assert (json.loads(output)["exact"], "a change in config.algo" in error) == (False, True)


def test_a_resume_with_lost_metrics_is_marked_inexact(cli):
    copy = crashed(finished(*TINY_PPO, *KEEP_ALL), "copy", 128)
    (copy / "metrics.jsonl").unlink()
    _, output, error = cli("resume", copy, "--json")
    assert (json.loads(output)["exact"], "lacked 2 of its lines" in error) == (False, True)


def test_a_start_that_was_killed_before_its_manifest_can_be_run_again(cli):
    run = finished(*TINY_PG)
    Path("run").mkdir()
    shutil.copy(run.dir / "config.yaml", "run")
    assert cli(*TINY_PG, "run_dir=run")[0] == 2  # it may be the user's own file
    Path("run/.lock").touch()
    assert "run its command again" in cli("resume", "run")[2]
    assert cli(*TINY_PG, "run_dir=run")[0] == 0
