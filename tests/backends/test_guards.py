"""Steps that break the rules are refused while they are recorded, before anything is built."""

import itertools
import random
import weakref

import numpy as np
import pytest
import torch
from torch import nn

from rlharness import RunError
from rlharness.backends.guards import AttributeWatch, expect_agreement
from rlharness.backends.recording import record
from rlharness.backends.rewrites import product, tanh

OUTSIDE, CALLS = torch.ones(3), itertools.count()


class Owner(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.count, self.history, self.settings = 0, [], {"rate": 0.5}


BROKEN = {
    "item": (lambda owner, x: x * x.sum().item(), "reads a tensor's value"),
    "branch": (lambda owner, x: x if x.sum() > 0 else -x, "reads a tensor's value"),
    "tolist": (lambda owner, x: x * x.tolist()[0], "tolist"),
    "numpy": (lambda owner, x: x * float(x.numpy()[0]), "numpy"),
    "mask": (lambda owner, x: x[x > 0], "depends on a tensor's values"),
    "torch draw": (lambda owner, x: x + torch.rand(3), "random numbers"),
    "own generator": (lambda owner, x: x + torch.rand(3, generator=torch.Generator()), "random numbers"),
    "python draw": (lambda owner, x: x * (random.random() < 1), "random numbers"),
    "numpy draw": (lambda owner, x: x * float(np.random.rand() < 1), "random numbers"),
    "hidden counter": (lambda owner, x: x * next(CALLS), "at each call"),
    "outside tensor": (lambda owner, x: x * OUTSIDE, "no parameter, buffer or input"),
    "input write": (lambda owner, x: x[1:].mul_(2), "writes to its input"),
    "attribute": (lambda owner, x: setattr(owner, "count", owner.count + 1) or x, "changes Owner.count"),
    "rebound buffer": (lambda owner, x: setattr(owner, "total", owner.total + x) or x, "changes Owner.total"),
    "new attribute": (lambda owner, x: setattr(owner, "last", x) or x, "changes the attributes of Owner"),
    "list": (lambda owner, x: owner.history.append(1) or x, "changes Owner.history"),
}


@pytest.mark.parametrize(("step", "why"), BROKEN.values(), ids=BROKEN)
def test_a_step_that_breaks_a_rule_is_refused(step, why):
    owner = Owner()
    with pytest.raises(RunError, match=why):
        record(lambda x: step(owner, x), owner, torch.ones(3))


def test_recording_undoes_writes_through_views():
    owner = Owner()
    record(lambda x: owner.total[1:].add_(x[1:]), owner, torch.ones(3))
    assert owner.total.tolist() == [0, 0, 0]


def test_a_recording_depends_on_constants_and_shapes_but_not_on_values():
    def text(scale, x, literal=1.0):
        return record(lambda x: scale * x * torch.tensor([literal]), Owner(), x).text

    base = text(0.1, torch.ones(3))
    assert text(0.1, torch.zeros(3)) == base
    others = [text(0.1 + 1e-12, torch.ones(3)), text(0.1, torch.ones(4)), text(0.1, torch.ones(3), 1.0000001)]
    assert base not in [*others, text(0.1, torch.ones(3).double())]


def test_the_watch_sees_modes_and_items_but_not_an_equal_value():
    owner = Owner()
    watch = AttributeWatch(owner)
    owner.settings["rate"] = float("0.5")
    assert watch.changed() is None
    owner.settings["rate"] = 0.25
    assert watch.changed() == "Owner.settings['rate']"
    watch = AttributeWatch(owner)
    owner.eval()
    assert watch.changed() == "Owner.training"


def test_a_lost_update_is_a_disagreement_however_small_beside_the_weights():
    before = {"weight": torch.ones(100)}
    eager = {"weight": before["weight"] + 1e-4}
    expect_agreement(eager, {"weight": eager["weight"] + 2e-7}, before)
    with pytest.raises(RunError, match="disagrees with eager PyTorch on weight"):
        expect_agreement(eager, before, before)


def test_the_fast_tanh_is_close_and_bounded():
    x = torch.cat([torch.linspace(-12, 12, 200_001), torch.tensor([-torch.inf, torch.inf])])
    assert (tanh(x).double() - x.double().tanh()).abs().max() < 4e-7
    assert tanh(x).abs().max() <= 1


@pytest.mark.parametrize(("rows", "inner", "columns"), [(1, 4, 64), (64, 128, 4), (64, 64, 64)])
def test_each_form_of_the_product_is_the_product(rows, inner, columns):
    left, right = torch.randn(inner, rows).T, torch.randn(inner, columns)
    torch.testing.assert_close(product(left, right), left @ right, atol=1e-4, rtol=1e-4)


def test_a_parameter_without_a_gradient_may_differ_by_rounding_but_not_by_a_step():
    before = {"weight": torch.zeros(9), "bias": torch.zeros(2)}
    eager = {"weight": torch.full((9,), 1e-3), "bias": torch.full((2,), 1e-7)}

    def built(bias):
        return {"weight": nn.Parameter(eager["weight"]), "bias": nn.Parameter(torch.full((2,), bias))}

    expect_agreement(eager, built(-1e-6), before)
    with pytest.raises(RunError, match="disagrees with eager PyTorch on bias"):
        expect_agreement(eager, built(1e-4), before)


def test_a_recording_lets_go_of_what_the_step_has_let_go_of():
    alive = []

    def step(x):
        first = weakref.ref(x := x + 1)
        x = x + 1
        alive.append(first() is not None)
        return x

    record(step, Owner(), torch.ones(3))
    assert alive == [False, False]
