import numpy as np
import pytest

from rlharness.export.trials import Step, Trial, batched


@pytest.mark.parametrize(("width", "largest"), [(1, 501), (10_000, 101)])
def test_large_batches_cover_every_row_and_are_cut_where_rows_are_heavy(width, largest):
    step = Step({"obs": np.zeros((501, width), np.uint8)}, {"row": np.arange(501)})
    large = [it.steps[0] for it in batched(Trial("", [step]), None) if it.steps[0].rows > 2]
    assert {it.rows for it in large} == {largest}
    assert {row for it in large for row in it.outputs["row"]} == set(range(501))
