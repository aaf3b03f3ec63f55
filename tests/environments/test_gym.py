import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from gym_toys import Toy
from rlharness import InputError, RunError, Streams
from rlharness.environments.gym_ids import Gym, GymConfig
from rlharness.environments.gym_layers import is_stock
from rlharness.runs import state
from support import TINY_PPO, TOY, finished, run_of


@pytest.fixture(autouse=True)
def _none_open():
    Toy.open.clear()


def started(env_id="CartPole-v1", seed=0, **kwargs):
    env = Gym(GymConfig(2, id=env_id, kwargs=kwargs), Streams(seed))
    env.reset(torch.empty(2, 0), restart=True)
    return env


def play(env, steps):
    return [env.step(torch.zeros(2, dtype=torch.int64), None) | env.observe() for _ in range(steps)]


def test_the_last_observation_is_kept_and_no_filler_step_follows():
    reference, steps = gymnasium.make("CartPole-v1"), iter(play(started(), 30))
    reference.reset(seed=Streams(0, 0).seed("episode", 0) % 2**31)
    terminated = False
    while not terminated:
        (obs, _, terminated, _, _), ours = reference.step(0), next(steps)
        np.testing.assert_array_equal(ours["next_obs"][0], obs)
        assert ours["terminated"][0] == ours["is_first"][0] == terminated
    np.testing.assert_array_equal(
        ours["obs"][0], reference.reset(seed=Streams(0, 0).seed("episode", 1) % 2**31)[0]
    )
    assert next(steps)["reward"][0] == 1


def test_rows_of_neighbouring_seeds_differ():
    assert len({tuple(row.tolist()) for seed in (0, 1) for row in started(seed=seed).observe()["obs"]}) == 4


@pytest.mark.parametrize("fault", [None, "globals"])
def test_a_replay_restores_the_middle_of_an_episode(fault):
    live, restored = (started("gym_toys:Toy-v0", fault=fault) for _ in range(2))
    play(live, 37)
    state.restore(restored, state.capture(live))
    torch.testing.assert_close(play(restored, 30), play(live, 30), atol=0, rtol=0)


def test_gymnasiums_own_environments_leave_the_global_generators_alone():
    sources = [file.read_text() for file in Path(gymnasium.envs.__file__).parent.rglob("*.py")]
    assert len(sources) > 30
    assert not any(re.search(r"np\.random\.[a-z]|^import (random|torch)", text, re.M) for text in sources)
    env = gymnasium.make("CartPole-v1")
    assert (is_stock(env), is_stock(gymnasium.wrappers.TransformReward(env, abs))) == (True, False)


def test_an_environment_that_does_not_replay_is_named():
    live, restored = (started("gym_toys:Toy-v0", fault="clock") for _ in range(2))
    play(live, 3)
    with pytest.raises(RunError, match="Toy-v0 cannot be restored exactly: an episode gave other results"):
        state.restore(restored, state.capture(live))


@pytest.mark.parametrize("habit", ["reuse", "lists", "column", "numpy_scalars"])
def test_the_habits_of_real_environments_change_no_bit(habit):
    plain, odd = (finished(*TINY_PPO, TOY, f"env.kwargs={{obs:nested,fault:{it}}}") for it in ("null", habit))
    assert odd.result["fingerprint"] == plain.result["fingerprint"]


@pytest.mark.parametrize("obs", ["text", "graph", "sequence"])
def test_a_space_without_a_tensor_form_is_refused_and_the_environments_are_closed(obs):
    with pytest.raises(InputError, match=f"obs is a {obs.title()} space.*Gymnasium wrapper"):
        run_of(TOY, f"env.kwargs.obs={obs}")
    assert not Toy.open


def test_a_run_closes_every_environment_that_it_made():
    finished(*TINY_PPO, TOY, "eval.every=64", "checkpoint.every=1")
    assert not Toy.open


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("shape", "in gym_toys:Toy-v0, obs has shape (3,), but its space says (2,)"),
        ("vector", "in gym_toys:Toy-v0, the reward must be one number"),
        ("nan_reward", "the environment's reward is NaN"),
        ("infinite_obs", "the environment's obs is NaN or infinite"),
        ("crash", "in gym_toys:Toy-v0, ZeroDivisionError: the simulator broke"),
    ],
)
def test_a_faulty_environment_stops_the_run_with_the_cause_and_the_step(fault, cause):
    run = run_of(*TINY_PPO, TOY, f"env.kwargs={{fault:{fault},after:40}}", "checkpoint.every=1")
    assert run.result["status"] == "failed"
    assert run.result["error"].startswith(f"after step 128, {cause}")
    assert (run.dir / "checkpoints/step-000000000128.safetensors").exists()
