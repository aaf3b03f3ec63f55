import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlharness.blocks import Normalizer, RewardScaler


@given(st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_statistics_are_those_of_all_valid_rows_however_they_are_split(sizes):
    generator = torch.Generator().manual_seed(0)
    rows, valid = 100 + torch.randn(sum(sizes), 2, generator=generator), torch.arange(sum(sizes)) % 3 != 1
    normalizer = Normalizer(2)
    for part in zip(rows.split(sizes), valid.split(sizes), strict=True):
        normalizer.update(*part)
    torch.testing.assert_close(normalizer.mean, rows[valid].double().mean(0))
    torch.testing.assert_close(normalizer.variance, rows[valid].double().var(0, correction=0))


def test_the_running_return_carries_across_rollouts_and_restarts_with_the_episode():
    scaler, reward, valid = RewardScaler(1, gamma=0.5), torch.ones(2, 1), torch.ones(2, 1, dtype=torch.bool)
    scaler(reward, torch.tensor([[True], [False]]), valid)
    scaled = scaler(reward, torch.tensor([[False], [True]]), valid)
    assert scaled[0, 0].item() == pytest.approx(1 / np.std([1, 1.5, 1.75, 1]))
