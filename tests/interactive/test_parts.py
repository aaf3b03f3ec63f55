import copy

import numpy as np
import pytest
import torch

import rlharness
from gym_toys import Toy
from rlharness import InputError
from support import TINY_PPO, TOY, parts_of, trainer_of


def test_collect_gives_the_rollouts_of_a_run_and_leaves_the_process_as_it_was():
    before = torch.get_rng_state()
    with rlharness.build(*TINY_PPO) as parts:
        first, second = parts.collect(), parts.collect()
        assert (parts.steps, parts.agent.module is parts.algorithm.agent) == (128, True)
    assert torch.equal(before, torch.get_rng_state())
    torch.testing.assert_close(first, trainer_of(*TINY_PPO).collect()[0], atol=0, rtol=0)
    assert not torch.equal(first["action"], second["action"])


def test_a_hand_written_ppo_loop_learns():
    with parts_of(
        "env=recall", "agent=gru", "algo.rollout_steps=12", "algo.lr=0.01", "env.num_envs=32"
    ) as parts:
        before = parts.evaluate(50)["mean"]
        for _ in range(12):
            batch = parts.prepare(parts.collect())
            for _ in range(3):
                parts.algorithm.learn(batch)
        assert before < 0.7 < 1 == parts.evaluate(50)["mean"]


@pytest.mark.parametrize("env", [["env=cartpole"], [TOY, "env.kwargs={obs:nested,action:nested,mask:info}"]])
def test_the_environments_speak_gymnasiums_vector_interface(env):
    with parts_of(*env, "env.num_envs=3", "eval.env.max_episode_steps=4") as parts:
        vector, agent = parts.eval_env, parts.agent
        (first, _), (other, _), (obs, info) = (vector.reset(seed=seed) for seed in (1, 2, 1))
        np.testing.assert_equal(obs, first)
        assert str(other) != str(first)
        endings = np.zeros(3)
        for _ in range(8):
            obs, reward, terminated, truncated, info = vector.step(agent.sample(obs, info.get("action_mask")))
            assert vector.observation_space.contains(obs)
            for row in np.flatnonzero(terminated | truncated):
                assert vector.single_observation_space.contains(info["final_obs"][row])
                endings[row] += 1
        assert (endings >= 2).all()
        assert reward.shape == (3,)


def test_closing_closes_every_environment():
    Toy.open.clear()
    with rlharness.build(TOY, "env.num_envs=2") as parts:
        parts.env.reset(), parts.eval_env.reset(), parts.evaluate(1)
        assert len(Toy.open) == 6
    parts.close()
    with pytest.raises(InputError, match="closed"):
        parts.collect()
    with pytest.raises(InputError, match="epsilon"):
        rlharness.build(TOY, info={"epsilon": 3})
    assert not Toy.open


def test_a_copy_of_the_algorithm_learns_apart_and_with_the_backends_settings(monkeypatch):
    with rlharness.build(*TINY_PPO, TOY, "backend.threads=2") as parts:
        batch, twin = parts.prepare(parts.collect()), copy.deepcopy(parts.algorithm)
    twin.learn(batch)
    assert not torch.equal(twin.baseline.critic[0].weight, parts.algorithm.baseline.critic[0].weight)
    monkeypatch.setattr(type(twin), "learn", lambda self, batch: {"threads": torch.get_num_threads()})
    assert (twin.learn(batch), torch.get_num_threads()) == ({"threads": 2}, 1)
