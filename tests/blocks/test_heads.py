import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlharness import RunError, Task
from rlharness.blocks import Categorical, Gaussian, MultiCategorical, SquashedGaussian, policy_head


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


def test_squashed_gaussian_agrees_with_torch():
    head, distributions = SquashedGaussian(spaces.Box(-1, 1, (2,))), torch.distributions
    params = head(torch.tensor([[0.5, -1.0, -0.7, 0.2]]))
    action, log_prob = head.sample_with_log_prob(params, torch.tensor([[1.0, -0.5]]))
    normal = distributions.Normal(torch.tensor([0.5, -1.0]), torch.tensor([-0.7, 0.2]).exp())
    wanted = (
        distributions.TransformedDistribution(normal, distributions.TanhTransform()).log_prob(action).sum(-1)
    )
    torch.testing.assert_close(log_prob, wanted)
    torch.testing.assert_close(head.log_prob(params, action), wanted)


@given(st.floats(-1e3, 1e3), st.floats(1e-2, 1e3), st.floats(-1e6, 1e6))
def test_any_gaussian_action_lands_inside_float64_bounds(low, width, action):
    space = spaces.Box(low, low + width, (1,), np.float64)
    assert space.contains(Gaussian(space).to_env(torch.tensor([[action]]))[0].numpy().astype(np.float64))


def test_an_action_of_the_wrong_shape_cannot_broadcast():
    with pytest.raises(RunError, match=r"action has shape \[4, 1\]"):
        Categorical(spaces.Discrete(4)).log_prob(torch.zeros(4, 4), torch.zeros(4, 1, dtype=torch.int64))
    with pytest.raises(RunError, match=r"action has shape \[4\]"):
        Gaussian(spaces.Box(-1, 1, (1,))).log_prob(torch.zeros(4, 1), torch.zeros(4))


def test_multi_categorical_is_a_product_of_categoricals():
    head, outputs = MultiCategorical(spaces.MultiDiscrete([2, 3])), torch.tensor([[1.0, 2, 0, -1, 3]])
    first, second = (torch.distributions.Categorical(logits=part) for part in outputs.split([2, 3], 1))
    params, action = head(outputs), torch.tensor([[0, 2]])
    torch.testing.assert_close(
        head.log_prob(params, action), first.log_prob(action[:, 0]) + second.log_prob(action[:, 1])
    )
    torch.testing.assert_close(head.entropy(params), first.entropy() + second.entropy())
    torch.testing.assert_close(head.extra_outputs(params)["probs"], torch.cat([first.probs, second.probs], 1))


def test_a_mask_reaches_the_discrete_parts_of_a_composite_and_leaves_no_gradient_to_a_masked_choice():
    space = spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.Discrete(3)])
    head, outputs = (
        policy_head(Task("", space, space, 1, None)),
        torch.tensor([[9.0, 1, 1, 0.5]], requires_grad=True),
    )
    params = head(head.restrict(outputs, torch.tensor([[False, True, True]])))
    assert (params["0"].item(), params["1"].exp().tolist()) == (0.5, [[0, 0.5, 0.5]])
    action = {"0": torch.tensor([[0.5]]), "1": torch.tensor([1])}
    assert head.log_prob(params, action).item() == pytest.approx(np.log(0.5 / np.sqrt(2 * np.pi)))
    (head.log_prob(params, action) + head.entropy(params)).backward()
    assert outputs.grad[0].tolist() == pytest.approx([0, 0.5, -0.5, 0], abs=1e-6)


def test_the_unluckiest_noise_cannot_choose_a_masked_action(monkeypatch):
    head = Categorical(spaces.Discrete(2))
    monkeypatch.setattr(torch, "rand", lambda *_, **__: torch.tensor([[0.999, 0.0]]))
    params, noise = (
        head(head.restrict(torch.zeros(1, 2), torch.tensor([[False, True]]))),
        head.noise((1,), torch.Generator()),
    )
    assert head.sample(params, noise) == head.uniform(params, noise) == 1


def test_a_box_with_one_bound_starts_inside_it():
    space = spaces.Box(np.array([5, -np.inf], "f"), np.array([np.inf, -5], "f"))
    assert Gaussian(space).to_env(torch.zeros(1, 2)).tolist() == [[6, -6]]
