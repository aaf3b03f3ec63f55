import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import rlharness
from rlharness.runs.folder import RunFolder
from support import TINY, TINY_PG, TINY_PPO, finished, lines_of, run_of


def test_the_run_folder():
    run = rlharness.train(*TINY_PPO, "checkpoint.every=192", "fingerprint.every=2")
    assert sorted(str(path.relative_to(run.dir)) for path in run.dir.rglob("*") if path.is_file()) == [
        ".lock",
        "checkpoints/step-000000000192.safetensors",
        "checkpoints/step-000000000256.safetensors",
        "config.yaml",
        "curve.png",
        "export/SHA256SUMS",
        "export/policy.onnx",
        "export/policy.onnx.reference.json",
        "export/policy.pt",
        "export/policy.pt.reference.json",
        "fingerprints.jsonl",
        "manifest.json",
        "metrics.jsonl",
        "requirements.txt",
        "result.json",
        "task.json",
    ]
    assert json.loads((run.dir / "result.json").read_text()) == run.result
    assert (run.result["status"], run.result["steps"], run.result["eval"]["episodes"]) == ("finished", 256, 3)
    assert [line["step"] for line in lines_of(run.dir / "metrics.jsonl")] == [64, 128, 192, 256]
    assert [line["step"] for line in lines_of(run.dir / "fingerprints.jsonl")] == [0, 128, 256]
    config = yaml.safe_load((run.dir / "config.yaml").read_text())
    assert (config["schedule_steps"], config["backend"]["compile"]) == (200, False)
    assert len({path.stat().st_mode for path in run.dir.rglob("*") if path.is_file()}) == 1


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


def test_torch_settings_and_the_global_generators_are_put_back():
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    run_of(*TINY_PG, "backend.threads=2")
    assert (torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()) == (1, False)
    assert (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()) == before


def test_the_best_evaluation_is_saved_and_kept_beside_the_newest(cli):
    run = finished(*TINY_PPO, "total_steps=2000", "eval.every=64", "checkpoint.keep=1", "algo.lr=0.3")
    best = max(line["eval_mean"] for line in lines_of(run.dir / "metrics.jsonl"))
    assert run.result["best"]["eval_mean"] == best > run.result["eval"]["mean"]
    assert RunFolder(run.dir).saved() == [run.result["best"]["step"], run.result["steps"]]
    assert json.loads(cli("eval", run.dir, "--checkpoint", "best", "--json")[1])["mean"] == best
    assert cli("eval", run.dir, "--checkpoint", "7")[0] == 2


def test_the_final_evaluation_can_be_the_best(cli):
    run = finished(*TINY_PPO, "eval.every=1e6")
    assert run.result["best"] == {"eval_mean": run.result["eval"]["mean"], "step": 256}
    assert cli("eval", run.dir, "--checkpoint", "best")[0] == 0


def test_without_evaluations_the_best_is_by_training_return():
    run = finished(*TINY_PG, "total_steps=2000", "checkpoint.every=1", "checkpoint.keep=1")
    best = max(lines_of(run.dir / "metrics.jsonl"), key=lambda line: line["episode_return"])
    assert set(RunFolder(run.dir).saved()) == {best["step"], run.result["steps"]}


def test_by_default_checkpoints_come_by_the_clock(monkeypatch):
    monkeypatch.setattr("rlharness.training.loop.SECONDS_BETWEEN_SAVES", 0)
    assert RunFolder(finished(*TINY_PPO, "checkpoint.keep=9").dir).saved()[0] == 64
    assert RunFolder(finished(*TINY_PPO, "checkpoint.every=0", "eval.every=1").dir).saved() == [256]
