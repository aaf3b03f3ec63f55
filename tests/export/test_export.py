import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from support import ROOT, TINY_PG, TINY_PPO, TOY, finished


def signature(run):
    session = onnxruntime.InferenceSession(run.dir / "export/policy.onnx")
    return [
        [(one.name, one.type, one.shape) for one in side]
        for side in (session.get_inputs(), session.get_outputs())
    ]


def test_the_signature_of_an_agent_with_memory():
    hidden = ("tensor(float)", ["batch", 8])
    assert signature(finished(*TINY_PG, "agent=recurrent")) == [
        [
            ("obs", "tensor(float)", ["batch", 4]),
            ("state.hidden", *hidden),
            ("is_first", "tensor(bool)", ["batch"]),
        ],
        [
            ("actions", "tensor(int64)", ["batch"]),
            ("next_state.hidden", *hidden),
            ("probs", "tensor(float)", ["batch", 2]),
        ],
    ]


def test_the_signature_of_nested_observations_and_box_actions():
    inputs, outputs = signature(
        finished(*TINY_PG, "env=gym_toys:Toy-v0", "env.kwargs={obs:nested,action:matrix}")
    )
    kinds = {"obs.a.0": "tensor(int64)", "obs.a.1": "tensor(float)", "obs.z": "tensor(int64)"}
    assert {name: kind for name, kind, _ in inputs} == kinds
    assert outputs == [("actions", "tensor(float)", ["batch", 2, 2])]


def test_files_name_their_run_hold_no_path_and_load_without_the_package(tmp_path):
    run = finished(*TINY_PPO, "env=pendulum")
    metadata = {one.key: one.value for one in onnx.load(run.dir / "export/policy.onnx").metadata_props}
    assert (metadata["rlharness.fingerprint"], metadata["rlharness.format"]) == (
        run.result["fingerprint"],
        "1",
    )
    with zipfile.ZipFile(run.dir / "export/policy.pt") as archive:
        contents = (
            b"".join(map(archive.read, archive.namelist())) + (run.dir / "export/policy.onnx").read_bytes()
        )
    assert not [path for path in (ROOT, tmp_path, sys.prefix) if str(path).encode() in contents]

    script = "import sys, torch; print(torch.jit.load(sys.argv[1])(torch.full((3, 3), 1e6))[0].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", script, run.dir / "export/policy.pt"])
    (expected,) = onnxruntime.InferenceSession(run.dir / "export/policy.onnx").run(
        None, {"obs": np.full((3, 3), 1e6, "f")}
    )
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-5)


def test_a_baked_in_branch_keeps_the_checkpoint_and_exits_with_1(cli):
    status, output, error = cli(*TINY_PPO, "agent=branching", "eval.episodes=20", "run_dir=run")
    assert (status, "FAILED" in output, "the onnx check did not pass" in error) == (1, True, True)
    assert not list(Path("run/export").glob("*policy*"))
    assert len(list(Path("run/checkpoints").iterdir())) == 1


def test_the_signature_with_a_mask_info_frames_and_dict_actions():
    kwargs = "env.kwargs={obs:image,action:nested,mask:info}"
    run = finished(*TINY_PG, TOY, kwargs, "env.info=[goal]", "agent.frames=3")
    inputs, outputs = ({name: shape[1:] for name, _, shape in side} for side in signature(run))
    state = {"state.frames": [2, 9, 12, 3], "state.has_frames": []}
    given = {"obs": [9, 12, 3], "action_mask": [10], "info.goal": [2]} | state | {"is_first": []}
    assert list(inputs.items()) == list(given.items())
    actions = {"actions.aim": [2], "actions.keys.0": [], "actions.keys.1": [2], "actions.tool": []}
    probs = {"probs.keys.0": [2], "probs.keys.1": [5], "probs.tool": [3]}
    assert outputs == actions | {f"next_{name}": state[name] for name in state} | probs
