import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlharness import RunError
from rlharness.blocks import discounted_returns, generalized_advantages, masked_mean, vtrace


def column(*values):
    return torch.tensor(values)[:, None]


def test_returns_are_cut_where_an_episode_ends():
    returns = discounted_returns(column(1.0, 2.0, 4.0, 8.0), column(False, True, False, False), 0.5)
    assert returns[:, 0].tolist() == [2, 2, 8, 8]


@given(st.lists(st.tuples(st.floats(-5, 5), st.booleans()), min_size=1, max_size=40), st.floats(0, 1))
def test_returns_follow_their_recurrence(steps, gamma):
    expected = [0.0]
    for reward, done in reversed(steps):
        expected.insert(0, reward + gamma * expected[0] * (not done))
    rewards, dones = zip(*steps, strict=True)
    returns = discounted_returns(column(*rewards), column(*dones), gamma)
    assert returns[:, 0].tolist() == pytest.approx(expected[:-1], abs=1e-3)


@pytest.mark.parametrize(("terminated", "expected"), [(True, [0.75, -1, 18]), (False, [2, 4, 18])])
def test_truncation_bootstraps_and_termination_does_not(terminated, expected):
    ends, never = column(False, True, False), column(False, False, False)
    flags = (ends, never) if terminated else (never, ends)
    advantage = generalized_advantages(
        column(1.0, 1.0, 1.0),
        column(1.0, 2.0, 3.0),
        column(2.0, 10.0, 40.0),
        *flags,
        gamma=0.5,
        gae_lambda=0.5,
    )
    assert advantage[:, 0].tolist() == expected


def test_a_column_cannot_broadcast_against_a_row():
    row, done = torch.ones(2, 4), torch.zeros(2, 4, dtype=torch.bool)
    with pytest.raises(RunError, match=r"value has shape \[2, 4, 1\]"):
        generalized_advantages(row, row[..., None], row, done, done, 0.9, 0.9)
    with pytest.raises(RunError, match="shape"):
        discounted_returns(row[..., None], done, 0.9)
    with pytest.raises(RunError, match="shape"):
        masked_mean(torch.ones(4, 1), done[0])


STEPS = st.lists(
    st.tuples(st.floats(-5, 5), st.floats(-5, 5), st.sampled_from(["on", "on", "terminated", "truncated"])),
    min_size=1,
    max_size=20,
)


@given(STEPS, st.floats(0, 1))
def test_vtrace_without_lag_is_the_n_step_return(steps, gamma):
    rewards, next_values, ends = zip(*steps, strict=True)
    values = [1.0, *(after if end == "on" else 1.0 for _, after, end in steps[:-1])]

    def n_step(t):
        goes_on = ends[t] == "on" and t + 1 < len(steps)
        return rewards[t] + gamma * (n_step(t + 1) if goes_on else next_values[t] * (ends[t] != "terminated"))

    flags = (column(*(end == kind for end in ends)) for kind in ("terminated", "truncated"))
    ones, value = torch.ones(len(steps), 1), column(*values)
    target, advantage = vtrace(column(*rewards), value, column(*next_values), *flags, gamma, ones, ones)
    assert target[:, 0].tolist() == pytest.approx(list(map(n_step, range(len(steps)))), abs=1e-3)
    assert torch.allclose(advantage, target - value, atol=1e-3)


def test_vtrace_weights_each_error_by_rho_and_passes_it_back_by_c():
    never = column(False, False)
    weights = column(0.5, 0.25), column(0.1, 1.0)
    target, advantage = vtrace(
        column(1.0, 2.0), column(1.0, 4.0), column(4.0, 20.0), never, never, 0.5, *weights
    )
    # The errors are 2 and 8. v[1] = 4 + 0.25 * 8, and v[0] = 1 + 0.5 * 2 + 0.5 * 0.1 * (v[1] - 4).
    assert target[:, 0].tolist() == pytest.approx([2.1, 6])
    assert advantage[:, 0].tolist() == [0.5 * (1 + 0.5 * 6 - 1), 0.25 * 8]
