import numpy as np
import pytest
from gymnasium import spaces

import rlharness
from gym_toys import Toy
from rlharness import InputError, RunError
from rlharness.core.masks import MaskLayout
from support import TINY_PPO, TOY, finished, parts_of, run_of

SPACE = spaces.Dict(
    [("z", spaces.Discrete(2)), ("aim", spaces.Box(0, 1)), ("a", spaces.MultiDiscrete([1, 2]))]
)


@pytest.mark.parametrize(
    "mask",
    [
        np.array([0, 1, 1, 1, 0], np.int8),
        [False, True, True, True, False],
        ([0, 1], [1], [1, 0]),
        {"a": (np.ones(1), np.array([1, 0])), "aim": None, "z": np.array([0, 1])},
    ],
)
def test_a_mask_may_be_flat_or_follow_the_action_space(mask):
    assert MaskLayout(SPACE).array(mask).tolist() == [False, True, True, True, False]


def test_each_part_needs_a_legal_choice():
    with pytest.raises(RunError, match="no legal action"):
        MaskLayout(SPACE).expect_a_choice(np.array([[1, 1, 0, 1, 1]], bool))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no_mask", "every reset and step"),
        ("long_mask", "has 4 entries.*3 choices"),
        ("empty_mask", "no legal action"),
    ],
)
def test_a_faulty_mask_stops_the_run(fault, cause):
    with pytest.raises(RunError, match=cause):
        rlharness.train(*TINY_PPO, TOY, f"env.kwargs={{mask:info,fault:{fault}}}")


@pytest.mark.parametrize("place", ["info", "obs"])
def test_without_its_mask_the_same_run_takes_a_masked_action(place):
    job = (*TINY_PPO, TOY, f"env.kwargs.mask={place}")
    finished(*job, "env.workers=2")
    assert "a masked action was taken" in run_of(*job, "env.mask_actions=false").result["error"]


def test_predict_needs_the_mask_that_training_had_and_obeys_it():
    with parts_of("env=taxi", info={"epsilon": 0.5}) as parts:
        agent, only = parts.agent.eval(), np.eye(6, dtype=np.int8)
        with pytest.raises(InputError, match="trained with masks"):
            agent.predict(3)
        for act in (agent.predict, agent.sample):
            agent.reset(info={"epsilon": 0.5})
            assert act(np.arange(6), only).tolist() == list(range(6))
            agent.reset()
            assert [act(7, mask) for mask in only] == list(range(6))
        assert agent.probabilities(3, only[2]).tolist() == only[2].tolist()
        with pytest.raises(InputError, match="no legal action"):
            agent.predict(3, np.zeros(6))
        rollout = parts.collect()
        assert rollout["action_mask"].gather(2, rollout["action"][..., None]).all()


class Asked(Toy):
    """Gives its mask as sb3-contrib expects."""

    def show(self):
        return super().show()[0], {}

    def action_masks(self):
        return np.concatenate(self.legal)


class Twice(Toy):
    """Its observation allows everything, and only its info has the real mask."""

    def show(self):
        obs, _ = super().show()
        return obs | {"action_mask": np.ones(3)}, {"action_mask": obs["action_mask"]}


@pytest.mark.parametrize(("env", "place"), [(Asked, "info"), (Twice, "obs")])
def test_a_method_and_a_second_mask_are_obeyed(env, place):
    run = rlharness.train(*TINY_PPO, f"env.kwargs.mask={place}", env=env)
    assert rlharness.load(run).module.takes_mask


def test_a_mask_that_comes_late_or_is_meant_to_be_added_is_refused():
    with pytest.raises(RunError, match="every reset and step"):
        rlharness.train(*TINY_PPO, TOY, "env.kwargs.fault=long_mask")
    with pytest.raises(RunError, match="not a value to add"):
        MaskLayout(spaces.Discrete(2)).array([-np.inf, 0])
