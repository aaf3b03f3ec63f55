"""Tiny environments whose right values are known, so that a wrong discount or bootstrap shows."""

import math

import pytest
import torch

from rlharness import RunError
from support import finished, lines_of, trainer_of

PPO = (
    "algo=ppo",
    "algo.rollout_steps=12",
    "algo.epochs=4",
    "algo.lr=0.01",
    "env.num_envs=8",
    "agent.hidden=[16]",
)
PG = ("algo=pg", "algo.lr=0.02", "env.num_envs=96", "agent.hidden=[16]")
A2C = ("algo=a2c", "algo.rollout_steps=6", "algo.lr=0.02", "env.num_envs=8", "agent.hidden=[16]")
RAW = ("algo.gamma=0.5", "algo.normalize_reward=false")


def learned_values(*overrides):
    trainer = trainer_of(*RAW, "algo.lr_final_share=0", "total_steps=6000", *overrides)
    while trainer.steps < 6000:
        trainer.iterate()
    return trainer.algorithms[0].baseline.critic(torch.eye(4)[:3])[:, 0].tolist()


with_critic = pytest.mark.parametrize("algo", [A2C, PPO], ids=["a2c", "ppo"])


@with_critic
def test_the_critic_learns_discounted_values_up_to_termination(algo):
    assert learned_values(*algo, "env=chain") == pytest.approx([1.75, 1.5, 1], abs=0.02)


@with_critic
def test_the_critic_learns_the_endless_value_when_episodes_are_only_truncated(algo):
    assert learned_values(*algo, "env=still")[0] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(("ends", "last"), [(True, 1), (False, 1 + 0.5 * 30)])
def test_truncation_bootstraps_from_last_obs(ends, last):
    trainer = trainer_of(*PPO, *RAW, "algo.gae_lambda=1", "env=chain", f"env.ends={ends}")
    trainer.algorithms[0].baseline.critic.forward = lambda one_hot: (
        10.0 * one_hot.argmax(1)
    )  # the state after a reset would give 0
    target = trainer.algorithms[0].prepare(trainer.collect()[0])["target"]
    assert target[:6, 0].tolist() == [1.5 + last / 4, 1 + last / 2, last] * 2


def test_pg_discounts_whole_episodes():
    trainer = trainer_of(*PG, "env=chain", "algo.gamma=0.5", "algo.normalize_returns=false")
    assert trainer.algorithms[0].prepare(trainer.collect()[0])["return"][:, 0].tolist() == [1.75, 1.5, 1]


def test_the_ppo_loss_clips_only_the_side_that_would_gain():
    trainer = trainer_of(*PPO, "env=chain", "algo.normalize_advantages=false")
    batch = {"obs": torch.zeros(1, 5, dtype=torch.int64), "is_first": torch.ones(1, 5, dtype=torch.bool)}
    batch |= {"state": {}, "info": {}, "action": batch["obs"], "valid": torch.arange(5)[None] < 4}
    ratio, advantage = torch.tensor([[2, 2, 0.5, 0.5, 9]]), torch.tensor([[1.0, -1, 1, -1, 9]])
    with torch.no_grad():
        log_prob = trainer.algorithms[0].agent.unroll(batch)[..., 0] - ratio.log()
        target = trainer.algorithms[0].baseline.critic(trainer.algorithms[0].agent.recall(batch)).T + 3
    metrics = trainer.algorithms[0].learn(
        batch | {"log_prob": log_prob, "advantage": advantage, "target": target}
    )
    assert metrics["policy_loss"].item() == pytest.approx(-(1.2 - 2 + 0.5 - 0.8) / 4, abs=1e-5)
    assert metrics["value_loss"].item() == pytest.approx(9)
    assert metrics["entropy"].item() == pytest.approx(math.log(2), abs=1e-3)


def test_schedules_end_at_schedule_steps_and_then_hold():
    trainer = trainer_of(*PPO, "schedule_steps=192", "algo.lr_final_share=0.5", "algo.clip_final_share=0.25")
    seen = []
    for _ in range(4):
        trainer.iterate()
        seen += [trainer.algorithms[0].optimizer.lr.item(), trainer.algorithms[0].clip.item()]
    assert seen == pytest.approx([0.01, 0.2, 0.0075, 0.125, 0.005, 0.05, 0.005, 0.05])


@pytest.mark.parametrize("algo", [PG, A2C, PPO], ids=["pg", "a2c", "ppo"])
@pytest.mark.parametrize(
    ("task", "at_least"), [(["env=match"], 1), (["env=aim"], -0.05), (["env=recall", "agent=recurrent"], 1)]
)
def test_the_policy_learns_the_best_action(algo, task, at_least):
    run = finished(*algo, *task, "total_steps=12000", "algo.lr_final_share=0")
    assert run.result["eval"]["mean"] >= at_least
    assert lines_of(run.dir / "metrics.jsonl")[0]["episode_return"] < at_least - 0.2


def test_a_column_of_rewards_is_refused():
    with pytest.raises(RunError, match=r"reward has shape \[8, 1\], but must have shape \[8\]"):
        trainer_of(*PPO, "env=columnreward").iterate()


@pytest.mark.parametrize("env", ["cartpole", "CartPole-v1"])
def test_a_column_of_actions_is_refused(env):
    trainer = trainer_of(*PPO, "preset=none", f"env={env}")
    trainer.algorithms[0].explore = lambda params, noise: {"action": params.argmax(-1, keepdim=True)}
    with pytest.raises(RunError, match=r"action has shape \[8, 1\], but must have shape \[8\]"):
        trainer.iterate()


@pytest.mark.parametrize("algo", [PG, PPO], ids=["pg", "ppo"])
@pytest.mark.parametrize(
    ("agent", "remembers"),
    [
        ("gru", True),
        ("lstm", True),
        ("transformer", True),
        ("mlp agent.frames=3", True),
        ("mlp agent.frames=2", False),
    ],
)
def test_only_an_agent_that_reaches_back_far_enough_recalls_a_bit(algo, agent, remembers):
    settings = ("env=recall", "total_steps=6000", "algo.lr=0.005", "eval.episodes=50")
    score = finished(*algo, *settings, *f"agent={agent}".split()).result["eval"]["mean"]
    assert score == 1 if remembers else score < 0.7


def test_the_critic_bootstraps_with_the_memory_of_the_episode_that_was_truncated():
    settings = ("algo.gae_lambda=1", "env=chain", "env.ends=false", "agent.frames=2")
    trainer = trainer_of(*PPO, *RAW, *settings)
    trainer.algorithms[0].baseline.critic.forward = lambda frames: (
        frames @ torch.tensor([0.0, 10, 20, 30, 0, 1, 2, 3])
    )
    assert trainer.algorithms[0].prepare(trainer.collect()[0])["target"][2, 0] == 1 + 0.5 * 23


def test_impala_discounts_a_step_by_how_much_less_likely_its_action_has_become():
    trainer = trainer_of(
        *RAW, "algo=impala", "algo.rollout_steps=1", "env.num_envs=3", "algo.rho_clip=1.5", "total_steps=3"
    )
    (rollout,), impala = trainer.collect(), trainer.algorithms[0]
    fresh = impala.prepare(rollout)["advantage"]
    assert torch.allclose(fresh, impala.baseline(impala.agent, rollout)["advantage"])
    stale = rollout | {"params": rollout["params"] - torch.tensor([0.5, 1.2, 4.0]).log()[:, None]}
    assert (impala.prepare(stale)["advantage"] / fresh)[0].tolist() == pytest.approx(
        [0.5, 1.2, 1.5], rel=1e-4
    )
