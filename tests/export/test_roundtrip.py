import json

import numpy as np
import pytest
import torch
from torch import nn

from rlharness.export.reference import reference
from rlharness.export.roundtrip import MismatchError, Rounding, compare, eagerly
from rlharness.export.trials import Step, Trial, batched


class Scores(nn.Module):
    def __init__(self, *scores):
        super().__init__()
        self.scores = nn.Parameter(torch.tensor(scores))

    def forward(self, x):
        return (self.scores * x).argmax(1), (self.scores * x).sum(1)


def trial_of(module, x=1.0):
    inputs = {"x": np.full((3, 1), x, np.float32)}
    return Trial("here", [Step(inputs, dict(zip(("actions", "sum"), eagerly(module)(inputs), strict=True)))])


def compared(module, x=1.0, **changes):
    trial = trial_of(module, x)
    outputs = trial.steps[0].outputs
    answer = [np.full_like(it, changes[name]) if name in changes else it for name, it in outputs.items()]
    return compare(lambda inputs: answer, [trial], Rounding(module))


def test_a_near_tie_may_fall_either_way_but_only_between_the_tied_actions():
    assert compared(Scores(0.4000001, 0.4, 0.2), actions=1) == 0
    for module, action in [(Scores(0.4000001, 0.4, 0.2), 2), (Scores(0.4001, 0.4, 0.2), 1)]:
        with pytest.raises(MismatchError, match=f"actions holds {action} instead of 0 here"):
            compared(module, actions=action)


def test_terms_that_cancel_allow_their_rounding_and_no_more():
    assert compared(Scores(1.0, -1.0), 1e6, sum=0.125) == 0
    for x, wrong in [(1e6, 1000), (1.0, 0.001), (1.0, np.nan)]:
        with pytest.raises(MismatchError, match="sum holds"):
            compared(Scores(1.0, -1.0), x, sum=wrong)


def test_a_file_that_agrees_with_its_module_but_not_with_evaluation_fails():
    with pytest.raises(MismatchError, match="actions holds 1 instead of 0"):
        compare(eagerly(wrong := Scores(0.0, 1.0)), [trial_of(Scores(1.0, 0.0))], Rounding(wrong))


def test_a_near_tie_is_no_reference():
    module = Scores(0.4, 0.4, 0.1)
    cases = json.loads(reference([trial_of(module), trial_of(module, -1.0)], module))["cases"]
    assert [case["outputs"][0]["data"] for case in cases] == [[2, 2, 2]]


@pytest.mark.parametrize(("batch_size", "sizes"), [(None, {1, 2, 101}), (8, {8})])
def test_every_row_is_tried_at_the_promised_batch_sizes(batch_size, sizes):
    rows = np.arange(30)
    trials = list(batched(Trial("", [Step({"x": rows}, {"y": rows})]), batch_size))
    assert {trial.steps[0].rows for trial in trials} == sizes
    assert {row for trial in trials for row in trial.steps[0].inputs["x"]} == set(rows)
