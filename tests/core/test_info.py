import numpy as np
import pytest
import torch

from rlharness import InputError
from rlharness.serving.files import read_card
from support import KEEP_ALL, TINY_PPO, TOY, crashed, finished, parts_of, trainer_of


def changes(values):
    return (values[1:] != values[:-1]).any(-1)


@pytest.mark.parametrize(("source", "key"), [("algo=skilled", "skill"), ("env.info=[goal]", "goal")])
def test_info_is_kept_for_an_episode_and_no_longer_and_initial_state_sees_it(source, key):
    trainer = trainer_of(TOY, "agent=recurrent", source, "algo.rollout_steps=20")
    halves = trainer.collect()[0], trainer.collect()[0]
    info, is_first = (
        torch.cat([it["info"][key] for it in halves]),
        torch.cat([it["is_first"] for it in halves]),
    )
    assert torch.equal(changes(info), is_first[1:])
    assert is_first[1:].any()

    agent, first = trainer.algorithms[0].agent, halves[0]
    start = {"hidden": info[0].sum(1, keepdim=True).expand(-1, 8)}
    params, _ = agent(first["obs"][0], start, ~is_first[0], {key: info[0]})
    torch.testing.assert_close(params, first["params"][0])


def test_one_batch_mixes_greedy_stochastic_and_random_rows():
    info = {"greedy": [True, False, True, True], "epsilon": [0, 0, 1, 0.5]}
    with parts_of("env=match", "env.num_envs=4", "algo.rollout_steps=900", info=info) as parts:
        parts.agent.set_weights(parts.agent.get_weights() | {"policy.4.bias": np.log([0.1, 0.8, 0.1])})
        collected = (parts.collect()["action"] == 1).float().mean(0).tolist()
        parts.agent.reset(info=info)
        sampled = np.mean([parts.agent.sample(np.zeros(4, int)) == 0 for _ in range(900)], 0)
    assert collected[0] == sampled[0] == 1
    assert collected == pytest.approx([1, 0.8, 1 / 3, 2 / 3], abs=0.06)
    assert sampled == pytest.approx([1, 0.8, 1 / 3, 2 / 3], abs=0.06)


def test_a_goal_that_a_loop_gives_reaches_the_network_row_by_row():
    goals = np.eye(2)
    with parts_of("agent=gru", "env.num_envs=2", "algo.rollout_steps=40", info={"goal": goals}) as parts:
        assert (parts.collect()["info"]["goal"].numpy() == goals).all()
        parts.reset({"goal": goals[1]})
        parts.reset({"greedy": True})
        rollout = parts.collect()
        assert (rollout["info"]["goal"].numpy() == goals[1]).all()
        assert torch.equal(rollout["action"], rollout["params"].argmax(-1))
        assert parts.evaluate(3)["episodes"] == 3

        agent, obs = parts.agent.eval(), np.zeros((2, 4))
        with pytest.raises(InputError, match=r"needs info\.goal"):
            agent.predict(obs)
        agent.reset(info={"goal": goals})
        before = agent.probabilities(obs)
        agent.reset([0], {"goal": goals[1]})
        assert (before[0] != before[1]).all()
        np.testing.assert_allclose(agent.probabilities(obs), before[[1, 1]], atol=1e-7)
        agent.reset(info={"goal": goals[1]})
        agent.reset([0], {"goal": goals[0]})
        np.testing.assert_allclose(agent.probabilities(obs), before, atol=1e-7)


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ({"epsilom": 1}, "Did you mean epsilon"),
        ({"epsilon": [0, 1]}, r"shape \(2,\).*\(8,\)"),
        ({"epsilon": 2}, "lie in"),
    ],
)
def test_info_that_does_not_fit_is_refused(info, cause):
    with parts_of("preset=none") as parts, pytest.raises(InputError, match=cause):
        parts.reset(info)


def test_a_key_that_reset_does_not_give_is_refused():
    with pytest.raises(InputError, match="Did you mean goal"):
        trainer_of(TOY, "env.info=[gaol]")


def test_a_run_whose_algorithm_gives_info_resumes_and_exports_only_the_skill(cli):
    run = finished(*[it.replace("=ppo", "=skilled") for it in TINY_PPO], "agent=gru", *KEEP_ALL, "debug=true")
    assert cli("resume", crashed(run, "copy", 64))[0] == cli("diff", run.dir, "copy")[0] == 0
    inputs = read_card(run.dir / "export/policy.onnx").inputs
    assert [port.name for port in inputs] == ["obs", "info.skill", "state.hidden", "is_first"]
