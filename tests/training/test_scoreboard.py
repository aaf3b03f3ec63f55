import torch
from hypothesis import given
from hypothesis import strategies as st

from rlharness.core import tree
from rlharness.training.scoreboard import Scoreboard


@given(st.integers(1, 4), st.integers(1, 30), st.integers(0, 99))
def test_episodes_are_summed_across_rollouts(rows, rollout_steps, seed):
    generator = torch.Generator().manual_seed(seed)
    reward = torch.randint(-3, 4, (30, rows), generator=generator).float()
    done = torch.rand(30, rows, generator=generator) < 0.3
    expected = []
    for row in range(rows):
        episodes = reward[:, row].tensor_split((done[:, row].nonzero()[:, 0] + 1).tolist())[:-1]
        expected += [[episode.sum().item(), len(episode)] for episode in episodes]

    whole = {"reward": reward, "terminated": done, "truncated": done & (reward > 0), "valid": done | True}
    scoreboard = Scoreboard(rows)
    found = [
        episode
        for rollout in tree.split(whole, rollout_steps)
        for episode in scoreboard.add(rollout).tolist()
    ]
    assert sorted(found) == sorted(expected)
