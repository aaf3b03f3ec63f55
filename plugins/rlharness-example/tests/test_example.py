import csv
import json

import onnxruntime
import pytest
import torch

import rlharness
from rlharness.testing import checks
from rlharness_example.recent import Recent, RecentConfig

CHOICES = "algo=cem env=corridor agent=fourier backend=profiled buffer=recent exporter=ort logger=csv"


@pytest.mark.parametrize("check", [check for choice in CHOICES.split() for check in checks(choice)], ids=str)
def test_it_keeps_the_promises(check):
    check()


def test_a_linear_policy_on_waves_learns(tmp_path):
    options = "algo=ppo", "algo.lr=0.01", "total_steps=1e4", "export.formats=[]"
    run = rlharness.train("agent=fourier", "env=corridor", *options, f"run_dir={tmp_path}/run")
    assert run.result["eval"]["mean"] > -7


def test_together_they_learn_and_leave_a_profile_a_model_and_a_spreadsheet(tmp_path, capsys):
    choices = "algo=cem env=corridor backend=profiled export.formats=ort logger=csv"
    run = rlharness.train(*choices.split(), f"run_dir={tmp_path}/run")
    assert run.result["eval"]["mean"] > -7  # the best is about -4.6, and walking one way only scores -27
    assert "s in CrossEntropy.learn" in capsys.readouterr().err

    model = onnxruntime.InferenceSession(run.dir / "export/policy.ort")
    assert model.run(["actions"], {"obs": [[-0.5], [0.5]]})[0].tolist() == [1, 0]

    lines = map(json.loads, (run.dir / "metrics.jsonl").read_text().splitlines())
    rows = csv.DictReader((run.dir / "metrics.csv").read_text().splitlines())
    assert [float(row["loss"]) for row in rows] == [line["loss"] for line in lines]


def test_half_of_the_samples_come_from_the_newest_quarter():
    buffer = Recent(RecentConfig(), 100)
    buffer.insert({"number": torch.arange(130)})
    numbers = buffer.sample(20_000, torch.Generator().manual_seed(0))["number"]
    assert (numbers.min(), numbers.max()) == (30, 129)
    assert (numbers >= 105).float().mean() == pytest.approx(0.5, abs=0.02)
