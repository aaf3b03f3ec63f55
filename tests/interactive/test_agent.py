from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import rlharness
from benchmarks.consumer import Consumer, named
from gym_toys import Toy
from rlharness import InputError, RunError
from rlharness.runs.folder import RunFolder
from support import KEEP_ALL, TINY_PPO, TOY, finished, parts_of

OBS = np.random.default_rng(0).normal(size=(70, 4)).astype("f")


def test_a_loaded_agent_scores_as_the_run_did_and_needs_no_environment(monkeypatch):
    run = finished(*TINY_PPO, "env=match", "total_steps=3000", "algo.lr=0.02", *KEEP_ALL)
    agent = rlharness.load(str(run.dir))  # the plugin of env=match is not installed
    assert (agent.training, agent.predict([-1, 0, 1]).tolist(), agent.predict(1)) == (False, [-1, 0, 1], 1)
    early = rlharness.load(run.dir, RunFolder(run.dir).saved()[0])
    assert early.probabilities(1)[2] < 0.8 < agent.probabilities(1)[2]


def test_one_observation_a_batch_and_a_list_give_the_same_actions():
    env, agent = Toy("nested", "nested"), parts_of(TOY, "env.kwargs={obs:nested,action:nested}").agent.eval()
    env.observation_space.seed(0)
    each = [env.observation_space.sample() for _ in range(3)]
    batch = {
        "z": np.stack([it["z"] for it in each]),
        "a": tuple(map(np.stack, zip(*(it["a"] for it in each), strict=True))),
    }
    singles = [agent.predict(obs) for obs in each]
    assert all(map(env.action_space.contains, [*singles, agent.sample(each[0])]))
    for actions in (agent.predict(batch), agent.predict(each)):
        for name, leaf in named(actions, "").items():
            np.testing.assert_allclose(leaf, [named(it, "")[name] for it in singles], atol=1e-6)


@pytest.mark.parametrize(
    ("obs", "cause"),
    [
        (np.zeros(3), r"shape \(3,\), but its space says \(4,\)"),
        (np.zeros((2, 2, 4)), "shape"),
        ([0, 0, np.nan, 0], "NaN"),
        (np.zeros((0, 4)), "empty"),
        ((np.zeros(4), {}), "no array"),
    ],
)
def test_a_bad_observation_is_refused(obs, cause):
    with pytest.raises(InputError, match=cause):
        parts_of().agent.predict(obs)


@pytest.mark.parametrize("algo", ["ppo", "plain"])
def test_seed_fixes_the_samples_and_leaves_the_global_generator_alone(algo):
    agent, before = parts_of(f"algo={algo}").agent, torch.get_rng_state()
    draws = []
    for seed in (1, 1, 2):
        agent.seed(seed)
        draws.append(agent.sample(OBS).tolist())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", ["auto", "lstm", "transformer", "random"])
def test_eval_mode_runs_as_a_graph_that_agrees_with_the_module(name, monkeypatch):
    agent, results = parts_of(f"agent={name}", "env=pendulum").agent, []
    for training in (True, False):
        agent.train(training).reset()
        agent.seed(0)
        results.append([agent.predict(OBS[:5, :3])])
        if not training:
            monkeypatch.setattr(type(agent.module), "forward", None)
        results[-1] += [agent.predict(OBS[step : step + 5, :3]) for step in range(20)]
        agent.reset()
        results[-1].append(agent.predict(OBS[:, :3]))
    np.testing.assert_allclose(*map(np.concatenate, results), atol=1e-6)


def test_the_graph_follows_every_kind_of_change_to_the_module():
    agent = parts_of().agent.eval()
    policy = agent.module.policy
    changes = [
        lambda: policy[4].bias.data.copy_(torch.tensor([0.0, 9])),
        lambda: setattr(policy[4].bias, "data", torch.tensor([9.0, 0])),
        lambda: policy.append(nn.Threshold(5, 20)).eval(),
        lambda: policy.register_forward_hook(lambda module, inputs, outputs: -outputs),
    ]
    agent.predict(OBS[0])
    for change, action in zip(changes, (1, 0, 1, 0), strict=True):
        change()
        assert agent.predict(OBS[0]) == action


def test_dropout_and_batch_norm_follow_the_mode_and_normalisers_freeze():
    network = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))
    with rlharness.build("algo.rollout_steps=4", agent=network) as parts:
        agent, start = parts.agent, parts.agent.get_weights()

        def moved():
            return {
                name.rpartition(".")[2]
                for name, it in agent.get_weights().items()
                if (it != start[name]).any()
            }

        rollout = parts.collect()
        assert (agent.training, moved()) == (True, set())
        agent.eval().update_normalizers(rollout)
        assert (agent.probabilities(OBS) == agent.probabilities(OBS)).all()
        assert (agent.training, moved()) == (False, set())
        parts.algorithm.train()
        agent.update_normalizers(rollout)
        assert (agent.probabilities(OBS) != agent.probabilities(OBS)).any()
        assert {"running_mean", "shift"} <= moved()


def differing(a, b):
    return {
        name.partition(".")[0] for name, it in a.get_weights().items() if (it != b.get_weights()[name]).any()
    }


@pytest.mark.parametrize("through", ["memory", "whole file", "part file"])
def test_weights_move_whole_or_by_part(through):
    ours, theirs = (parts_of("agent=gru", f"seed={seed}").agent for seed in (0, 1))
    for part, left in (("memory", {"policy"}), (None, set())):
        if through == "memory":
            ours.set_weights(theirs.get_weights(part), part)
        else:
            theirs.save("weights/é.safetensors", part if through == "part file" else None)
            ours.restore(Path("weights/é.safetensors"), part)
        assert differing(ours, theirs) == left
    ours.get_weights()["policy.0.bias"][:] = 5
    assert not differing(ours, theirs)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (
            "agent.hidden=[64,32]",
            r"policy.2.weight has shape \[32, 64\] in other, but \[64, 64\] in the agent",
        ),
        ("agent.normalize_obs=false", "other has no encoder"),
        ("agent.hidden=[64,64,2]", "other has policy.6.bias, which the agent does not"),
    ],
)
def test_a_mismatch_on_restore_names_the_tensor_and_changes_nothing(other, cause):
    parts_of(other, "seed=1").agent.save("other")
    agent = parts_of().agent
    with pytest.raises(InputError, match=cause):
        agent.restore("other")
    assert not differing(agent, parts_of().agent)


def test_an_unknown_part_or_a_foreign_file_is_refused():
    agent = parts_of().agent
    with pytest.raises(InputError, match="Did you mean policy"):
        agent.get_weights("polcy")
    torch.save({}, "weights.pt")
    for path, cause in (
        ("weights.pt", "agent.save"),
        ("nothing", "does not exist"),
        (".", "not a run folder"),
    ):
        with pytest.raises(InputError, match=cause):
            agent.restore(path)


def test_restored_weights_keep_the_bounds_of_the_agents_own_actions():
    parts_of(TOY, "env.kwargs={obs:scalar,action:scalar}").agent.save("other")
    agent = parts_of("env=aim").agent
    agent.restore("other")
    assert agent.predict([0.0]) == pytest.approx(13)


def test_a_run_starts_from_anothers_weights_and_verifies_without_it(cli):
    source = finished(*TINY_PPO, "run_dir=source")
    with parts_of(*TINY_PPO, "init_from=source", "seed=1") as parts:
        assert not differing(parts.agent, rlharness.load("source"))
        assert torch.equal(
            parts.algorithm.baseline.critic[0].weight,
            rlharness.load("source")._algorithm.baseline.critic[0].weight,
        )
    run = finished(*TINY_PPO, "init_from=source")
    assert run.result["fingerprint"] != source.result["fingerprint"]
    source.dir.rename("elsewhere")
    for checkpoint in run.dir.glob("checkpoints/*"):
        checkpoint.unlink()
    (run.dir / "result.json").unlink()
    assert rlharness.resume(run.dir).result["fingerprint"] == run.result["fingerprint"]
    assert cli("verify", run.dir)[0] == 0
    status, _, error = cli("init_from=elsewhere", "run_dir=wide")
    assert (status, "[8, 4] in elsewhere, but [64, 4]" in error, Path("wide").exists()) == (2, True, False)


def test_export_writes_checked_files_and_leaves_the_agent_trainable():
    env = Toy("camera", "nested", "info")
    with parts_of(TOY, "env.kwargs={obs:camera,action:nested,mask:info}", "agent=lstm") as parts:
        agent = parts.agent
    assert agent.export("models") == [Path("models/policy.onnx"), Path("models/policy.pt")]
    with pytest.raises(InputError, match=r"must end in \.onnx or \.pt"):
        agent.export("model.pth")
    assert agent.training
    assert all(it.requires_grad for it in agent.parameters())
    (file,), (obs, info) = agent.export("one.onnx"), env.reset(seed=0)
    theirs = Consumer(file, env.action_space).act(obs, True, info["action_mask"], {})
    np.testing.assert_allclose(theirs["aim"], agent.predict(obs, info["action_mask"])["aim"], atol=1e-6)


def test_an_export_that_fails_its_check_leaves_the_old_file():
    Path("old.onnx").write_text("mine")
    with pytest.raises(RunError, match="onnx file was not written"):
        parts_of("agent=branching").agent.export("old.onnx")
    assert Path("old.onnx").read_text() == "mine"
