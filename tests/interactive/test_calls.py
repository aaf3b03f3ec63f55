import shutil

import gymnasium
import pytest
import torch

import rlharness
from gym_toys import Hooked
from support import TINY_PPO


@pytest.fixture
def registered(monkeypatch):
    def register(wrapper):
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", lambda: wrapper(Hooked()), max_episode_steps=9)
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
        return "env=Mine-v0"

    return register


def test_an_environment_that_a_script_registers_trains_resumes_verifies_and_evaluates(registered):
    run = rlharness.train(*TINY_PPO, registered(lambda env: gymnasium.wrappers.ClipReward(env, -1, 1)))
    run = rlharness.resume(run.dir, "total_steps=400", "env.workers=2")
    assert (run.result["exact"], rlharness.verify(run.dir)["same"]) == (True, True)
    assert rlharness.evaluate(str(run.dir)) == run.result["eval"] | {"step": 448}


def test_a_wrapper_that_keeps_the_hooks_from_serving_is_named(registered):
    with pytest.raises(rlharness.RunError, match="state, Wrapper would need state_dict"):
        rlharness.train(*TINY_PPO, registered(gymnasium.Wrapper))


def test_a_normalising_wrapper_is_refused_wherever_it_was_applied(registered):
    with pytest.raises(rlharness.InputError, match=r"Use agent\.normalize_obs"):
        rlharness.train(*TINY_PPO, registered(gymnasium.wrappers.NormalizeObservation))


@pytest.mark.filterwarnings("ignore:`torch.jit.load` is deprecated")
def test_resume_writes_lost_model_files_again_and_their_outputs_need_no_detach():
    run = rlharness.train(*TINY_PPO, "env=pendulum")
    shutil.rmtree(run.dir / "export")
    assert rlharness.resume(run.dir).result["fingerprint"] == run.result["fingerprint"]
    assert torch.jit.load(run.dir / "export/policy.pt")(torch.zeros(1, 3))[0].numpy().shape == (1, 1)


def test_an_override_that_is_no_string_is_bad_input():
    with pytest.raises(rlharness.InputError, match="key=value"):
        rlharness.train(["seed=1"])


def test_every_public_name_is_listed_and_found():
    assert all(hasattr(rlharness, name) for name in dir(rlharness))
    assert {"train", "Algorithm"} <= set(rlharness.__all__)
