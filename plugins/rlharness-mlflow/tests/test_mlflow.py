import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rlharness
from rlharness.testing import checks

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from mlflow import MlflowClient

SMALL = "algo=a2c", "preset=none", "env.num_envs=2", "algo.rollout_steps=4", "export.formats=onnx"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def entries(database="outputs/mlflow.db"):
    client = MlflowClient(f"sqlite:///{Path(database).absolute()}")
    return client, client.search_runs([client.get_experiment_by_name("rlharness").experiment_id])


def expect_whole_history(run):
    client, (entry,) = entries()
    lines = [json.loads(line) for line in (run.dir / "metrics.jsonl").read_text().splitlines()]
    history = client.get_metric_history(entry.info.run_id, "value_loss")
    assert sorted((it.step, it.value) for it in history) == [(it["step"], it["value_loss"]) for it in lines]


@pytest.mark.parametrize("check", checks("logger=mlflow"), ids=str)
def test_it_keeps_the_promises(check):
    check()


def test_a_run_is_tracked_and_a_resume_repeats_no_step():
    options = "total_steps=1600", "checkpoint.every=400", "checkpoint.keep=9", "algo.lr=0.002"
    run = rlharness.train(*SMALL, *options, "logger=mlflow", "run_dir=run")
    client, (entry,) = entries()
    assert (entry.info.status, entry.data.params["algo.lr"]) == ("FINISHED", "0.002")
    assert entry.data.metrics["final_mean"] == run.result["eval"]["mean"]
    copy = client.download_artifacts(entry.info.run_id, "export/policy.onnx")
    assert Path(copy).read_bytes() == Path("run/export/policy.onnx").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["outputs", "run"]

    # As after a kill: MLflow has heard of steps that no checkpoint holds.
    for file in [Path("run/result.json"), *sorted(Path("run/checkpoints").iterdir())[1:]]:
        file.unlink()
    expect_whole_history(rlharness.resume("run", "total_steps=2000"))


def test_a_run_that_was_not_tracked_is_caught_up_with():
    run = rlharness.train(*SMALL, "total_steps=80")
    expect_whole_history(rlharness.resume(run, "logger=mlflow"))


def test_the_working_directory_may_have_any_name(monkeypatch):
    (folder := Path("é 100%25?#").absolute()).mkdir()
    monkeypatch.chdir(folder)
    rlharness.train(*SMALL, "total_steps=8", "logger=mlflow")
    assert len(entries(shutil.copy("outputs/mlflow.db", folder.parent / "plain.db"))[1]) == 1


def test_the_variable_names_another_database(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mine/a.db")
    rlharness.train(*SMALL, "total_steps=8", "logger=mlflow")
    assert len(entries("mine/a.db")[1]) == len(list(Path("mine/a-artifacts").iterdir())) == 1


def test_parallel_runs_share_a_new_database():
    sweep = "-m", "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    subprocess.run(
        [sys.executable, "-m", "rlharness", *SMALL, "total_steps=8", "logger=mlflow", *sweep], check=True
    )
    assert sorted(entry.data.params["seed"] for entry in entries()[1]) == ["0", "1"]


def test_mlflow_is_imported_only_for_use_and_with_its_telemetry_off(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    script = """
import os, sys
import rlharness_mlflow as plugin

def look(event, arguments):
    if event == "import" and arguments[0] == "mlflow":
        print(os.environ.get("MLFLOW_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

assert "mlflow" not in sys.modules
sys.addaudithook(look)
plugin.MLflow(plugin.MLflowConfig())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "true\n"
