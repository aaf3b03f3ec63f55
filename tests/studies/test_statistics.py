import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rlharness.studies.statistics import estimate, improvement, iqm, mean, median, profile

A, B = np.array([1.0, 2, 4, 8, 100]), np.array([0.0, 10, 20])
SAMPLES = st.lists(st.integers(0, 5), min_size=1, max_size=9).map(np.array)


def test_the_statistics_on_numbers_worked_out_by_hand():
    assert [it(A, axis=-1) for it in (iqm, mean, median)] == pytest.approx([14 / 3, 23, 4])
    # Of 0 1 2 4 8 10 20 100 the middle half stays. The tasks' means are 23, 10 and 10.
    assert (iqm(A, B, axis=-1), mean(A, B, axis=-1), median(A, B, B, axis=-1)) == (6, 16.5, 10)
    assert improvement(A, B, axis=-1) == pytest.approx(7 / 15)
    assert profile([A, B], np.array([0, 8, 101]), 10).value == pytest.approx([1, (2 / 5 + 2 / 3) / 2, 0])


@given(SAMPLES, SAMPLES, SAMPLES, SAMPLES)
def test_improvement_is_the_mean_of_mann_whitney_over_tasks(a, b, c, d):
    each = [
        stats.mannwhitneyu(x, y, method="asymptotic").statistic / (len(x) * len(y))
        for x, y in ((a, b), (c, d))
    ]
    assert improvement(a, b, c, d, axis=-1) == pytest.approx(np.mean(each))


@pytest.mark.parametrize("statistic", [iqm, mean, median])
def test_an_interval_is_that_of_all_possible_resamples_within_tasks(statistic):
    each = [np.array(list(itertools.product(it, repeat=len(it)))) for it in (A, B)]
    values = statistic(each[0].repeat(len(each[1]), 0), np.tile(each[1], (len(each[0]), 1)), axis=-1)
    _, low, high = estimate(statistic, [A, B])
    assert np.quantile(values, 0.02) <= low <= np.quantile(values, 0.03)
    assert np.quantile(values, 0.97) <= high <= np.quantile(values, 0.98)


def test_tasks_are_never_mixed_and_one_seed_has_no_interval():
    assert estimate(mean, [np.zeros(5), np.ones(5)]) == (0.5, 0.5, 0.5)
    assert np.isnan(estimate(mean, [A, B[:1]])[1:]).all()
