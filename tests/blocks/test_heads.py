import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlharness import RunError
from rlharness.blocks import Categorical, Gaussian


def test_categorical_samples_in_proportion_and_agrees_with_torch():
    head, probs = Categorical(spaces.Discrete(3)), torch.tensor([0.1, 0.2, 0.7])
    params = head(probs.log().expand(20_000, 3) + 4)
    action = head.sample(params, head.noise((20_000,), torch.Generator().manual_seed(0)))
    reference = torch.distributions.Categorical(probs)
    torch.testing.assert_close(action.bincount() / 20_000, probs, atol=0.01, rtol=0)
    torch.testing.assert_close(head.log_prob(params, action), reference.log_prob(action))
    torch.testing.assert_close(head.entropy(params)[0], reference.entropy())


def test_gaussian_agrees_with_torch():
    head, mean = Gaussian(spaces.Box(-1, 1, (2,)), initial_std=0.3), torch.tensor([[0.5, -2.0]])
    action, reference = head.sample(mean, torch.tensor([[1.0, -2.0]])), torch.distributions.Normal(mean, 0.3)
    torch.testing.assert_close(action, torch.tensor([[0.8, -2.6]]))
    torch.testing.assert_close(head.log_prob(mean, action), reference.log_prob(action).sum(-1))
    torch.testing.assert_close(head.entropy(mean), reference.entropy().sum(-1))


@given(st.floats(-1e3, 1e3), st.floats(1e-2, 1e3), st.floats(-1e6, 1e6))
def test_any_gaussian_action_lands_inside_float64_bounds(low, width, action):
    space = spaces.Box(low, low + width, (1,), np.float64)
    assert space.contains(Gaussian(space).to_env(torch.tensor([[action]]))[0].numpy().astype(np.float64))


def test_an_action_of_the_wrong_shape_cannot_broadcast():
    with pytest.raises(RunError, match=r"action has shape \[4, 1\]"):
        Categorical(spaces.Discrete(4)).log_prob(torch.zeros(4, 4), torch.zeros(4, 1, dtype=torch.int64))
    with pytest.raises(RunError, match=r"action has shape \[4\]"):
        Gaussian(spaces.Box(-1, 1, (1,))).log_prob(torch.zeros(4, 1), torch.zeros(4))
