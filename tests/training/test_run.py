import json
import signal
from pathlib import Path

import pytest
import torch
import yaml

import rlharness
from support import TINY, TINY_PG, TINY_PPO, command, finished, lines_of, run_of

JOBS = {"pg": TINY_PG, "ppo": TINY_PPO, "gym": (*TINY_PPO, "env=Pendulum-v1"), "plain": (*TINY, "algo=plain")}


def identity(run):
    return run.result["fingerprint"], (run.dir / "export/policy.onnx").read_bytes()


def test_the_run_folder():
    run = rlharness.train(*TINY_PPO, "checkpoint.every=64", "checkpoint.keep=2", "fingerprint.every=2")
    assert sorted(str(path.relative_to(run.dir)) for path in run.dir.rglob("*") if path.is_file()) == [
        "checkpoints/step-000000000192.safetensors",
        "checkpoints/step-000000000256.safetensors",
        "config.yaml",
        "export/policy.onnx",
        "export/policy.pt",
        "fingerprints.jsonl",
        "manifest.json",
        "metrics.jsonl",
        "result.json",
    ]
    assert json.loads((run.dir / "result.json").read_text()) == run.result
    assert (run.result["status"], run.result["steps"], run.result["eval"]["episodes"]) == ("finished", 256, 3)
    assert [line["step"] for line in lines_of(run.dir / "metrics.jsonl")] == [64, 128, 192, 256]
    assert [line["step"] for line in lines_of(run.dir / "fingerprints.jsonl")] == [0, 128, 256]
    config = yaml.safe_load((run.dir / "config.yaml").read_text())
    assert (config["schedule_steps"], config["backend"]["compile"]) == (200, False)
    assert len({path.stat().st_mode for path in run.dir.rglob("*") if path.is_file()}) == 1


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_only_the_experiment_changes_the_bits(job):
    first = identity(finished(*job))
    watched = ("eval.every=64", "eval.episodes=2", "checkpoint.every=64", "fingerprint.every=1")
    assert identity(finished(*job, *watched)) == first
    other = identity(finished(*job, "seed=1"))
    assert (other[0] != first[0], other[1] != first[1]) == (True, True)


def test_another_process_gives_the_same_bits_from_the_stored_config():
    run = finished(*TINY_PPO)
    done = command(
        "--config-dir", run.dir, "run_dir=again", "--json", PYTHONHASHSEED="7", OMP_NUM_THREADS="2"
    )
    assert (
        json.loads(done.stdout)["fingerprint"],
        Path("again/export/policy.onnx").read_bytes(),
    ) == identity(run)


def test_a_shorter_run_is_the_start_of_a_longer_one():
    job = (*TINY_PPO, "algo.lr_final_share=0", "fingerprint.every=1", "schedule_steps=400")
    short, long = (
        lines_of(finished(*job, f"total_steps={n}").dir / "fingerprints.jsonl") for n in (100, 400)
    )
    assert short == long[:3]


def test_fingerprints_tell_which_part_differed_first():
    job = (*TINY_PPO, "fingerprint.every=1")
    ours, theirs = (
        lines_of(finished(*job, f"algo.gamma={gamma}").dir / "fingerprints.jsonl") for gamma in (0.9, 0.8)
    )
    assert ours[0] == theirs[0]
    assert {part for part in ours[1] if ours[1][part] != theirs[1][part]} == {"weights", "optimizer"}


def test_state_that_no_checkpoint_holds_fails_the_restore_check(cli):
    status, _, error = cli(*TINY, "algo=secretive", "run_dir=run")
    assert status == 1
    assert "the next iteration differs in weights, optimizer" in error
    assert json.loads(Path("run/result.json").read_text())["checks"]["restore"]["passed"] is False


def test_a_failed_run_raises_in_python():
    with pytest.raises(rlharness.RunError, match="the simulator broke"):
        rlharness.train(*TINY_PPO, "env=gym_toys:Toy-v0", "env.kwargs.fault=crash")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_iteration_and_saves(number):
    toy = ("env=gym_toys:Toy-v0", f"env.kwargs={{fault:{number:d},after:20}}", "env.num_envs=1")
    done = command(*TINY_PPO, *toy, "run_dir=run", PYTHONPATH=str(Path(__file__).parents[1]))
    assert done.returncode == 128 + number
    assert json.loads(Path("run/result.json").read_text())["status"] == "interrupted"
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-000000000032.safetensors"]


def test_torch_settings_are_put_back():
    run_of(*TINY_PG, "backend.threads=2")
    assert (torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()) == (1, False)
