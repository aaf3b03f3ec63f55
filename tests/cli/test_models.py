"""export, inspect and eval FILE."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
import torch

import rlharness
from rlharness.runs.folder import RunFolder
from rlharness.serving.files import read_card
from support import KEEP_ALL, TINY_PG, TINY_PPO, TOY, command, contents, crashed, finished


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return finished(
        *TINY_PPO,
        *KEEP_ALL,
        "env=pendulum",
        "agent=gru",
        "eval.every=128",
        f"run_dir={tmp_path_factory.mktemp('run')}",
    )


@pytest.fixture
def run(trained):
    return shutil.copytree(trained.dir, Path("run"))


def test_exporting_again_gives_the_same_bytes(cli, run):
    before = contents(run / "export")
    shutil.rmtree(run / "export")
    assert cli("export", run)[0] == 0
    after = contents(run / "export")
    assert after.keys() == before.keys()
    assert all(after[it] == before[it] for it in before if it.suffix in (".onnx", ".json"))


def test_other_options_give_other_files_and_the_run_still_verifies(cli, run):
    before = (run / "export/policy.onnx").read_bytes()
    for arguments, name in [
        (["--opset", "15"], "policy-opset-15.onnx"),
        (["export.opset=22"], "policy-opset-22.onnx"),
        (["--checkpoint", "64"], "policy-step-64.onnx"),
        (["--batch-size", "1", "--stochastic"], "policy-batch_size-1-stochastic.onnx"),
        (["--part", "critic"], "critic.onnx"),
    ]:
        status, output, error = cli("export", run, "--format", "onnx", "--json", *arguments)
        assert (status, json.loads(output)["files"]) == (0, [f"run/export/{name}"]), error
    assert [onnx.load(f"run/export/policy-opset-{it}.onnx").opset_import[0].version for it in (15, 22)] == [
        15,
        22,
    ]
    assert read_card(run / "export/policy-batch_size-1-stochastic.onnx").inputs[0].shape == (1, 3)
    assert (run / "export/policy.onnx").read_bytes() == before
    (run / "export/critic.onnx").rename("mine.onnx")
    assert rlharness.verify(run)["same"]
    early = [rlharness.evaluate(run, checkpoint=64), rlharness.evaluate(run / "export/policy-step-64.onnx")]
    assert early[1] == pytest.approx(early[0], rel=1e-4)
    assert rlharness.evaluate(run / "export/policy-batch_size-1-stochastic.onnx")["episodes"] == 3


def test_out_leaves_the_run_alone_and_a_killed_run_gets_no_final_name(cli, trained, run):
    before = contents(run)
    assert cli("export", run, "--checkpoint", "best", "--out", "robot/walk.pt")[0] == 0
    assert sorted(it.name for it in Path("robot").iterdir()) == ["walk.pt", "walk.pt.reference.json"]
    assert contents(run) == before
    assert read_card(Path("robot/walk.pt")).step == trained.result["best"]["step"]
    copy = crashed(trained, "copy", step := RunFolder(run).saved()[0])
    assert rlharness.export_run(copy, formats=["onnx"]) == [copy / f"export/policy-step-{step}.onnx"]


def test_a_run_exports_what_its_config_says():
    run = finished(*TINY_PG, "export.formats=[onnx]", "export.opset=15", "export.batch_size=4")
    assert list(run.result["checks"]) == ["restore", "onnx"]
    assert read_card(run.dir / "export/policy.onnx").outputs[0].shape == (4,)
    bare = finished(*TINY_PG, "export.formats=[]")
    assert bare.result["fingerprint"] == run.result["fingerprint"]
    assert [rlharness.verify(it)["same"] for it in (run, bare)] == [True, True]


def test_a_file_scores_as_its_run_wherever_it_is(cli, trained, run):
    for file in (run / "export/policy.pt", shutil.copy(run / "export/policy.onnx", "alone.onnx")):
        status, output, _ = cli("eval", file, "--episodes", 3, "--json")
        assert (status, json.loads(output)["mean"]) == (
            0,
            pytest.approx(trained.result["eval"]["mean"], 1e-4),
        )
    weightless = json.loads(cli("eval", "alone.onnx", "env.gravity=0", "--episodes", 3, "--json")[1])
    assert weightless["mean"] != pytest.approx(trained.result["eval"]["mean"], 1e-2)
    assert cli("eval", "alone.onnx", "env=Pendulum-v1")[0] == 0
    status, _, error = cli("eval", "alone.onnx", "env=cartpole")
    assert (status, "obs has shape [20, 4], but must be float32 [batch, 3]" in error) == (2, True)


def test_a_file_in_another_runs_folder_keeps_its_own_environment_and_wrappers(cli, run):
    (file,) = rlharness.build("env=CartPole-v1", "env.wrappers=[TimeAwareObservation]").agent.export(
        run / "export/a.onnx"
    )
    assert cli("eval", file)[0] == 0
    status, _, error = cli("eval", file, "env=CartPole-v1")
    assert (status, "trained with TimeAwareObservation" in error) == (2, True)


def test_text_in_the_options_of_an_environment_stays_out_of_the_file(cli):
    run = finished(*TINY_PG, TOY, "env.kwargs={obs:nested,action:nested,mask:obs,after:7}", "env.info=[goal]")
    file = run.dir / "export/policy.onnx"
    assert rlharness.evaluate(file)["mean"] == pytest.approx(run.result["eval"]["mean"])
    assert read_card(file).env_config["kwargs"] == {"obs": "???", "action": "???", "mask": "???", "after": 7}
    status, _, error = cli("eval", shutil.copy(file, "alone.onnx"))
    assert (status, "Add env.kwargs.obs=... env.kwargs.action=..." in error) == (2, True)
    assert cli("eval", "alone.onnx", "env.kwargs={obs:nested,action:nested,mask:obs}")[0] == 0


def test_a_module_beside_a_file_is_imported_only_if_the_user_names_it(run):
    Path("planted.py").write_text("open('ran', 'w')")
    model = onnx.load(run / "export/policy.onnx")
    (entry,) = [it for it in model.metadata_props if it.key == "rlharness.env_config"]
    entry.value = json.dumps({"name": "gym", "id": "planted:Pendulum-v1"})
    onnx.save(model, "theirs.onnx")
    done = command("eval", "theirs.onnx")
    assert (done.returncode, "env.id=" in done.stderr, Path("ran").exists()) == (2, True, False)
    assert command("eval", "theirs.onnx", "env.id=planted:Pendulum-v1").returncode == 0


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".pt2"])
def test_the_snippet_of_inspect_runs_whatever_the_names(cli, suffix):
    overrides = (TOY, "env.kwargs={obs:multi,action:nested,mask:info}", "agent=gru")
    (file,) = rlharness.build(*overrides).agent.export(f"it's \x1b{suffix}", stochastic=True)
    status, output, _ = cli("inspect", file)
    assert (status, "\x1b" in output, "ppo on gym_toys:Toy-v0" in output) == (0, False, True)
    exec(json.loads(cli("inspect", file, "--json")[1])["snippet"], names := {})
    assert names["outputs"]["actions.tool"][0] in (1, 2, 3)
    assert names["inputs"]["state.hidden"].any()


def test_torchscript_refuses_swapped_axes_and_floats_for_bytes():
    (file,) = rlharness.build(TOY, "env.kwargs.obs=image").agent.export("policy.pt")
    model, image = torch.jit.load(file), torch.zeros(1, 9, 12, 3, dtype=torch.uint8)
    assert model(obs=image)[0].shape == (1,)
    for wrong in (image.permute(0, 3, 1, 2), image / 255, image[0]):
        with pytest.raises(torch.jit.Error, match=r"obs must be uint8 \[batch, 9, 12, 3\]"):
            model(wrong)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("export run --opset 14", "export.opset must be at least 15"),
        ("export run --opset 99", "export.opset=99 is past"),
        ("export run --format onxx", "Did you mean export.formats=onnx"),
        ("export run --checkpoint 5", "has no checkpoint 5"),
        ("export run --part value", "PPO has no part value"),
        ("export run --out model.pth", "must end in .onnx or .pt or .pt2"),
        ("export run --stochastic --out run/export", "would replace the run's own files"),
        ("export run seed=1", "export.seed is not an option"),
        ("export.opsett=15", "Did you mean export.opset"),
        ("inspect nothing.onnx", "nothing.onnx does not exist"),
        ("inspect run/config.yaml", "config.yaml is no usable model file"),
        ("inspect run/checkpoints", "has no export/policy.onnx"),
        ("eval run env=cartpole", "name its model file"),
        ("eval run/export/policy.onnx algo.lr=1", "has no effect on a model file"),
        ("eval run/export/policy.onnx --checkpoint best", "has no checkpoints"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(cli, run, arguments, words):
    before = contents(".")
    status, _, error = cli(*arguments.split())
    assert (status, error.count("\n"), contents(".") == before) == (2, 1, True)
    assert words in error
