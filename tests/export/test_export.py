import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces

from rlharness import AgentConfig, Task
from rlharness.blocks import Categorical, Gaussian, Normalizer
from rlharness.export import formats
from rlharness.export.roundtrip import MismatchError, compare
from support import ROOT, TINY_PG, TINY_PPO, TOY, finished, run_of
from toys import Linear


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


@pytest.mark.parametrize(("part", "method"), [(Normalizer, "forward"), (Gaussian, "to_env")])
def test_a_file_that_lacks_a_step_of_the_policy_is_not_published(monkeypatch, part, method):
    def write_without(policy, metadata):
        with monkeypatch.context() as patch:
            patch.setattr(part, method, lambda self, x: x)
            return formats.write_onnx(policy, metadata)

    monkeypatch.setitem(formats.FORMATS, "onnx", formats.FORMATS["onnx"]._replace(write=write_without))
    run = run_of(*TINY_PPO, "env=pendulum")
    assert run.result["checks"]["onnx"]["passed"] is False
    assert run.result["checks"]["onnx"]["max_error"] > 1e-3
    assert [path.name for path in (run.dir / "export").glob("*policy*")] == ["policy.pt"]


def test_a_baked_in_branch_keeps_the_checkpoint_and_exits_with_1(cli):
    status, output, error = cli(*TINY_PPO, "agent=branching", "eval.episodes=20", "run_dir=run")
    assert (status, "FAILED" in output, "the onnx check did not pass" in error) == (1, True, True)
    assert not list(Path("run/export").glob("*policy*"))
    assert len(list(Path("run/checkpoints").iterdir())) == 1


def recorded(probs):
    probs = torch.tensor([probs] * 9)
    return {
        "obs": probs,
        "is_first": probs[:, 0] > -1,
        "params": probs.log(),
        "state": {},
        "next_state": {},
        "env_action": probs.argmax(1),
        "extra": {"probs": probs},
    }


def agent_with(actions):
    task = Task("", spaces.Box(0, 1, (actions,)), spaces.Discrete(actions), 1, None)
    return Linear(AgentConfig(), task, Categorical(task.action_space))


def always(action):
    return lambda inputs: (torch.full((len(inputs["obs"]),), action), inputs["obs"])


def test_a_near_tie_may_fall_either_way_but_only_between_the_tied_actions():
    agent, tie = agent_with(3), recorded([0.4000001, 0.4, 0.2])
    assert compare(always(1), tie, agent) == 0
    for model, sample in [(always(2), tie), (always(1), recorded([0.401, 0.399, 0.2]))]:
        with pytest.raises(MismatchError, match="actions"):
            compare(model, sample, agent)


def test_a_fixed_batch_size_or_a_nan_is_a_mismatch():
    agent, sample = agent_with(2), recorded([0.9, 0.1])
    with pytest.raises(MismatchError, match="at batch size 2"):
        compare(lambda inputs: [output[:1] for output in always(0)(inputs)], sample, agent)
    with pytest.raises(MismatchError, match="probs"):
        compare(lambda inputs: always(0)({"obs": inputs["obs"] * torch.nan}), sample, agent)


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
