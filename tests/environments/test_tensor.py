import gymnasium
import numpy as np
import pytest
import torch

from rlharness import Streams
from rlharness.environments.cartpole import CartPole, CartPoleConfig
from rlharness.environments.pendulum import Pendulum, PendulumConfig

TWINS = {"CartPole-v1": (CartPole, CartPoleConfig), "Pendulum-v1": (Pendulum, PendulumConfig)}


def started(env_id, rows, restart=True, **options):
    cls, config = TWINS[env_id]
    env, generator = cls(config(rows, **options), Streams(0)), torch.Generator().manual_seed(0)
    env.reset(env.noise((rows,), generator), restart)
    return env, lambda action: env.step(action, env.noise((rows,), generator))


@pytest.mark.parametrize("env_id", TWINS)
def test_follows_gymnasium_step_for_step(env_id):
    (env, step), reference = started(env_id, 1), gymnasium.make(env_id)
    assert (env.task.observation_space, env.task.action_space) == (
        reference.observation_space,
        reference.action_space,
    )
    reference.action_space.seed(0)
    ends = set()
    for time in range(1500):
        if env.observe()["is_first"]:
            reference.reset(seed=0)
        # Each step starts from our state, since chaos would magnify float32 rounding.
        reference.unwrapped.state = state = env.state[0].double().numpy()
        action = reference.action_space.sample()
        if env_id == "CartPole-v1" and time < 600:  # balance, so as to reach the time limit
            action = int(state @ [0.1, 0.3, 3, 1] > 0)
        elif env_id == "Pendulum-v1":
            action = 1.5 * action + np.sign(state[1], dtype=np.float32)  # past the torque and spin limits
        obs, reward, *flags, _ = reference.step(action)
        ours = step(torch.tensor(action)[None])
        np.testing.assert_allclose(ours["next_obs"][0], obs, atol=1e-5)
        assert ours["reward"].item() == pytest.approx(reward, abs=1e-4)
        assert [ours["terminated"].item(), ours["truncated"].item()] == flags
        ends.add(tuple(flags))
    assert ends >= {(False, True), (env_id == "CartPole-v1", False)}


@pytest.mark.parametrize("env_id", TWINS)
def test_episodes_start_where_gymnasium_starts_them(env_id):
    reference, levels = gymnasium.make(env_id), np.linspace(0, 1, 11)
    theirs = np.array([reference.reset(seed=seed)[0] for seed in range(4000)])
    ours = started(env_id, 4000)[0].observe()["obs"]
    spread = np.ptp(theirs, axis=0).max()
    np.testing.assert_allclose(
        np.quantile(ours, levels, axis=0), np.quantile(theirs, levels, axis=0), atol=0.05 * spread
    )


def test_a_finished_row_waits_when_restart_is_off():
    _, step = started("CartPole-v1", 2, restart=False, max_episode_steps=2)
    steps = [step(torch.zeros(2, dtype=torch.int64)) for _ in range(4)]
    assert [one["reward"][0].item() for one in steps] == [1, 1, 0, 0]
    assert [one["valid"][0].item() for one in steps] == [True, True, False, False]
    assert [one["truncated"][0].item() for one in steps] == [False, True, False, False]
