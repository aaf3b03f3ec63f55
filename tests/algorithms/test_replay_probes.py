"""The probe environments, for the algorithms that replay."""

import pytest
import torch

import rlharness
from rlharness.blocks import Target
from support import CONTINUOUS, REPLAYING, finished, lines_of, parts_of, trainer_of
from toys import Aim

QUICK = ("agent.hidden=[16]", "algo.lr=0.02", "algo.lr_final_share=0", "algo.batch_size=48", "algo.tau=0.2")
QUICK += ("algo.learning_starts=100", "algo.rollout_steps=8", "algo.train_every=4", "total_steps=1200")


def job(algo):
    return f"algo={algo}", *QUICK, *["algo.target_every=1"] * (algo == "dqn")


def learned_values(algo, *overrides):
    """Of the first three states. SAC's temperature is fixed near 0, so that entropy adds nothing."""
    fixed = ["algo.temperature=1e-6", "algo.learn_temperature=false"] * (algo == "sac")
    trainer = trainer_of(*job(algo), "algo.gamma=0.5", f"env.box={algo in CONTINUOUS}", *fixed, *overrides)
    while trainer.steps < 1200:
        trainer.iterate()
    algorithm, features = trainer.algorithms[0], torch.eye(4)[:3]
    params = algorithm.agent.distribution(features, None)
    if algo == "dqn":
        return params.amax(1).tolist()
    return algorithm.critics(features, algorithm.agent.head.mode(params)[None])[0, 0].tolist()


@pytest.mark.parametrize(
    ("algo", "variant"),
    [
        *((algo, "algo.n_step=1") for algo in REPLAYING),
        ("dqn", "algo.n_step=2 algo.dueling=true algo.double=false"),
        ("dqn", "algo.n_step=5 algo.buffer=prioritised"),
        ("sac", "algo.n_step=2 algo.buffer=reservoir algo.buffer_size=99"),
    ],
)
def test_values_are_discounted_up_to_termination_and_go_on_past_a_time_limit(algo, variant):
    assert learned_values(algo, "env=chain", *variant.split()) == pytest.approx([1.75, 1.5, 1], abs=0.04)
    assert learned_values(algo, "env=still", *variant.split())[0] == pytest.approx(2, abs=0.04)


@pytest.mark.parametrize("algo", REPLAYING)
def test_the_policy_learns_the_best_action(algo):
    task, at_least = ("env=aim", -0.05) if algo in CONTINUOUS else ("env=match", 1)
    run = finished(*job(algo), task, "total_steps=2400")
    assert run.result["eval"]["mean"] >= at_least
    assert lines_of(run.dir / "metrics.jsonl")[0]["episode_return"] < at_least - 0.2


@pytest.mark.parametrize(("frames", "remembers"), [(3, True), (2, False)])
def test_only_a_history_that_reaches_back_far_enough_recalls_a_bit(frames, remembers):
    score = finished(*job("dqn"), "env=recall", f"agent.frames={frames}", "eval.episodes=50").result["eval"]
    assert score["mean"] == 1 if remembers else score["mean"] < 0.7


def test_epsilon_falls_and_is_the_share_of_random_actions():
    settings = ("algo.epsilon_share=0.5", "algo.epsilon_end=0.2", "schedule_steps=12800", "env.num_envs=400")
    trainer, shares = trainer_of(*job("dqn"), "env=chain", *settings, "algo.learning_starts=1e9"), []
    for _ in range(4):
        rollout = trainer.collect()[0]
        shares.append(2 * (rollout["action"] != rollout["params"].argmax(-1)).float().mean().item())
        trainer.steps += 3200
    assert shares == pytest.approx([1, 0.6, 0.2, 0.2], abs=0.05)


@pytest.mark.parametrize("algo", CONTINUOUS)
def test_actions_are_uniform_until_learning_starts_and_noise_can_be_held(algo):
    trainer = trainer_of(*job(algo), "env=aim", "env.num_envs=999", "algo.hold_noise=4")
    action = trainer.collect()[0]["env_action"][..., 0]
    quartiles = action.quantile(torch.tensor([0, 0.25, 0.5, 0.75, 1])).tolist()
    assert quartiles == pytest.approx([10, 11.5, 13, 14.5, 16], abs=0.2)
    assert [torch.equal(action[0], it) for it in action] == [True] * 4 + [False] * 4


def test_dqn_can_hold_a_random_action():
    action = trainer_of(*job("dqn"), "env=match", "env.num_envs=99", "algo.hold_noise=4").collect()[0][
        "action"
    ]
    assert [torch.equal(action[0], it) for it in action] == [True] * 4 + [False] * 4


def test_the_policy_acts_from_learning_starts_and_in_sample():
    with parts_of(*job("td3"), "env=aim", "algo.noise_std=0") as parts:
        assert parts.agent.sample([0.0]) == parts.agent.predict([0.0])
        assert [parts.collect()["action"].std().item() > 0.4 for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize(("algo", "name"), [("dqn", "target"), ("td3", "target_agent")])
def test_the_target_network_follows_weights_that_are_given(algo, name):
    task = (*job(algo), "env=chain", f"env.box={algo == 'td3'}")
    with parts_of(*task, "seed=5") as source:
        source.agent.save("saved")
    with parts_of(*task, "init_from=saved") as started, parts_of(*task) as restored:
        restored.agent.restore("saved")
    for parts in (started, restored):
        copied = getattr(parts.algorithm, name).network
        torch.testing.assert_close(copied.state_dict(), source.agent.module.state_dict(), rtol=0, atol=0)


def test_a_target_moves_a_tied_weight_once():
    layer = torch.nn.Linear(1, 1)
    target = Target(tied := torch.nn.Sequential(layer, layer))
    before = layer.weight.item()
    layer.weight.detach().add_(1)
    target.follow(tied, 0.1)
    assert target.network[0].weight.item() - before == pytest.approx(0.1, abs=1e-6)


def test_a_fixed_temperature_comes_from_the_config_and_not_from_init_from():
    first = finished(*job("sac"), "env=aim", "total_steps=200")
    fixed = ("algo.learn_temperature=false", "algo.temperature=0.01", f"init_from={first.dir}")
    run = finished(*job("sac"), "env=aim", "total_steps=200", *fixed)
    assert lines_of(run.dir / "metrics.jsonl")[-1]["temperature"] == pytest.approx(0.01)


@pytest.mark.parametrize(("steps", "warns"), [(64, True), (128, False)])
def test_a_run_that_never_learns_says_so(steps, warns, caplog):
    finished(*job("dqn"), "env=match", f"total_steps={steps}")
    assert ("took no gradient step" in caplog.text) == warns


@pytest.mark.parametrize(("algo", "numbers"), [("td3", 16 + 16 + 16 + 1), ("sac", 16 + 16 + 32 + 2)])
def test_the_model_file_holds_the_actor_only(algo, numbers):
    run = finished(*job(algo), "env=aim", "total_steps=200")
    assert sum(it.numel() for it in torch.jit.load(run.dir / "export/policy.pt").parameters()) == numbers


def test_a_network_of_ones_own_gets_a_critic_that_can_tie_the_action_to_the_state():
    settings = [it for it in job("td3") if "hidden" not in it]
    run = rlharness.train(*settings, "algo.lr=0.005", "total_steps=2400", env=Aim, agent=torch.nn.Identity())
    assert run.result["eval"]["mean"] >= -0.05
