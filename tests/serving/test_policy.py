import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from gymnasium import spaces

import rlharness
from gym_toys import Toy
from rlharness.serving import InputError, Policy
from served import foreign
from support import TOY, parts_of


def test_rows_of_a_batch_start_again_at_different_times_with_their_own_info():
    agent = parts_of(TOY, "env.kwargs.action=pair", "env.info=[goal]", "agent=gru").agent.eval()
    policy, rng = Policy(*agent.export("policy.onnx")), np.random.default_rng(0)
    for rows in (None, [], [2], [True, False, True], [], None, [0, 1]):
        obs, info = rng.normal(size=(3, 2)), {"goal": rng.normal(size=(3, 2))}
        policy.reset(rows, info), agent.reset(rows, info)
        np.testing.assert_allclose(policy.predict(obs), agent.predict(obs), atol=1e-6)
    for wrong, words in [(obs[:2], "has a batch of 3, but obs of 2"), (obs * np.nan, "obs holds NaN")]:
        with pytest.raises(InputError, match=words):
            policy.predict(wrong)
    for rows in ([3], [0, 1, 0]):
        with pytest.raises(InputError, match="rows"):
            policy.reset(rows)
    np.testing.assert_allclose(policy.predict(obs), agent.predict(obs), atol=1e-6)


def test_a_list_of_tuples_is_a_batch():
    agent = parts_of("env=Blackjack-v1").agent.eval()
    policy, rows = Policy(*agent.export("policy.onnx")), [(14, 2, 0), (20, 9, 1), (5, 1, 0)]
    policy.predict(rows)
    np.testing.assert_allclose(policy.outputs["probs"], agent.probabilities(rows), atol=1e-6)
    with pytest.raises(InputError, match="with the parts 0, 1, 2"):
        policy.predict((14, 2, 0, 1))


def test_a_saved_state_goes_on_in_a_new_policy(folder, agents):
    first, second = (Policy(folder / "recurrent.onnx") for _ in range(2))
    first.predict([1, 2, 3])
    state = {name: first.outputs[f"next_state.{name}"] for name in ("hidden", "cell")}
    assert second.predict([3, 2, 1], state=state) == first.predict([3, 2, 1])


def test_a_network_that_has_no_answer_outside_its_space():
    class Positive(Toy):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Box(1, 5, (2,))

    class Logarithm(torch.nn.Module):
        def forward(self, x):
            return (x - 0.9).log()

    agent = rlharness.build("agent.normalize_obs=false", env=Positive, agent=Logarithm).agent
    assert Policy(*agent.export("policy.onnx")).predict([2, 4]) == agent.predict([2, 4])


def test_files_from_elsewhere():
    unbatched = foreign("a.onnx", "g (double[2] x) => (double[2] y) { y = Neg(x) }")
    assert Policy(unbatched).predict([1, 2]).tolist() == [-1, -2]
    two = foreign("b.onnx", "g (float[1, 2] obs, float[1, 1, 2] h) => (float[1, 1, 2] y) { y = Add(obs, h) }")
    assert Policy(two).predict([1, 2], h=[[[1, 1]]]).tolist() == [[2, 3]]
    assert Policy(two).predict({"obs": [1, 2], "h": [[[1, 1]]]}).tolist() == [[2, 3]]
    with pytest.raises(InputError, match="h is missing"):
        Policy(two).predict([1, 2])
    table = foreign("c.onnx", "g (int64[n] x) => (int64[n] y) <int64[2] t = {7, 8}> { y = Gather(t, x) }")
    assert Policy(table).predict(1) == 8
    with pytest.raises(InputError, match="the model refuses x"):
        Policy(table).predict(2)


def test_a_file_from_elsewhere_is_scored_on_the_environment_that_is_named():
    text = """g (float[n, 4] x) => (int64[n] y) <float[4, 2] w = {0, 0, 0, 0.5, 0, 5, 0, 1}> {
        scores = MatMul(x, w)  y = ArgMax<axis=1, keepdims=0>(scores) }"""
    assert rlharness.evaluate(foreign("pd.onnx", text), 3, overrides=["env=cartpole"])["mean"] == 500
    with pytest.raises(InputError, match="Name the environment"):
        rlharness.evaluate("pd.onnx")


def with_metadata(key, value):
    def change(model):
        metadata = {it.key: it.value for it in model.metadata_props}
        onnx.helper.set_model_props(model, metadata | {f"rlharness.{key}": value})

    return change


def with_nan(model):
    weight = model.graph.initializer[-1]
    weight.raw_data = np.full(weight.dims, np.nan, "f").tobytes()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (with_metadata("format", "2"), "needs a newer rlharness"),
        (with_metadata("inputs", "[{"), "its metadata is damaged"),
        (with_metadata("inputs", '[{"name": 1}]'), "its metadata is damaged"),
        (with_metadata("action", '"other"'), "other"),
        (with_metadata("masks", '[["other"]]'), "other"),
        (with_nan, "no finite probs"),
        (lambda model: model.graph.node.pop(0), "no usable model file"),
    ],
)
def test_a_broken_file_is_named(folder, agents, change, words):
    change(model := onnx.load(folder / "plain.onnx"))
    onnx.save(model, "broken.onnx")
    with pytest.raises(InputError, match=r"^broken\.onnx is no usable") as caught:
        Policy("broken.onnx")
    assert words in str(caught.value)


def test_the_policy_of_a_run_must_match_its_digest(folder, agents):
    Path("run/export").mkdir(parents=True)
    shutil.copy(folder / "plain.onnx", "run/export/policy.onnx")
    Path("run/export/SHA256SUMS").write_text(f"{'0' * 64}  policy.onnx\n")
    with pytest.raises(InputError, match="does not match its recorded digest"):
        Policy("run")
