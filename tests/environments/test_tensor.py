import gymnasium
import numpy as np
import pytest
import torch

from rlharness import Streams
from support import registry_with_toys

TWINS = {
    "CartPole-v1": "cartpole",
    "Pendulum-v1": "pendulum",
    "Acrobot-v1": "acrobot",
    "MountainCar-v0": "mountaincar",
    "MountainCarContinuous-v0": "mountaincar_continuous",
}
# Actions from the state, the time and a random action, that reach the limits and both kinds of end.
DRIVERS = {
    "CartPole-v1": lambda state, time, drawn: int(state @ [0.1, 0.3, 3, 1] > 0) if time < 600 else drawn,
    "Pendulum-v1": lambda state, time, drawn: 1.5 * drawn + np.sign(state[1], dtype=np.float32),
    "Acrobot-v1": lambda state, time, drawn: 2 * int(state[3] > 0) if time > 500 else drawn,
    "MountainCar-v0": lambda state, time, drawn: 2 * int(state[1] > 0) if time > 200 else drawn,
    "MountainCarContinuous-v0": lambda state, time, drawn: (
        drawn / 2 + (time > 999) * (2 * int(state[1] > 0) - 1)
    ),
}


def started(env_id, rows, restart=True, **options):
    plugin = registry_with_toys().find("env", TWINS[env_id]).plugin
    env, generator = plugin.cls(plugin.config(rows, **options), Streams(0)), torch.Generator().manual_seed(0)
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
        action = DRIVERS[env_id](state, time, reference.action_space.sample())
        obs, reward, *flags, _ = reference.step(action)
        ours = step(torch.tensor(action)[None])
        np.testing.assert_allclose(ours["next_obs"][0], obs, atol=1e-5)
        assert ours["reward"].item() == pytest.approx(reward, abs=1e-4)
        assert [ours["terminated"].item(), ours["truncated"].item()] == flags
        ends.add(tuple(flags))
    assert ends >= {(False, True), (env_id != "Pendulum-v1", False)}


@pytest.mark.parametrize("env_id", ["Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"])
def test_follows_gymnasium_from_any_state_up_to_the_speed_limits(env_id):
    (env, step), reference = started(env_id, 1000), gymnasium.make(env_id).unwrapped
    box = gymnasium.spaces.Box(np.float32([-3, -3, -12, -20]), np.float32([3, 3, 12, 20]))
    box = box if env_id == "Acrobot-v1" else reference.observation_space
    box.seed(0), reference.action_space.seed(0)
    states, actions = (
        np.array([space.sample() for _ in range(1000)]) for space in (box, reference.action_space)
    )
    env.state.copy_(torch.tensor(states))
    ours = step(torch.tensor(actions))["next_obs"]
    for row in range(1000):
        reference.state = states[row].astype(np.float64)
        np.testing.assert_allclose(ours[row], reference.step(actions[row])[0], atol=1e-4 * box.high[-1])
    assert ours[:, -1].abs().max() == pytest.approx(reference.observation_space.high[-1])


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
