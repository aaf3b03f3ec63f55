import tempfile
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from torch import nn

from rlharness import InputError, RunError
from rlharness.runs import checkpoints, state

CPU = torch.device("cpu")

keys = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
numbers = arrays.arrays(
    st.sampled_from([np.bool_, np.uint8, np.int64, np.float32]), arrays.array_shapes(min_dims=0, min_side=0)
)
values = st.recursive(
    keys | st.floats() | numbers | numbers.map(torch.tensor) | st.integers(0, 9).map(np.int32),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner)
        | st.dictionaries(keys, inner)
        | st.lists(inner).map(lambda x: deque(x, 3))
    ),
    max_leaves=6,
)


@given(values)
def test_any_value_comes_back_with_its_type(value):
    with tempfile.TemporaryDirectory() as folder:
        checkpoints.save({"value": value}, path := Path(folder, "file"))
        assert repr(checkpoints.load(path, CPU)) == repr({"value": value})


def test_views_and_repeats_of_one_tensor_are_saved(tmp_path):
    base = torch.arange(6.0).view(2, 3)
    saved = {"whole": base, "again": base, "row": base[1], "turned": base.T, "half": base.bfloat16()}
    checkpoints.save(saved, tmp_path / "file")
    torch.testing.assert_close(checkpoints.load(tmp_path / "file", CPU), saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-4],
        lambda data: data[:-1] + b"\x00",
        lambda data: data.replace(b"12345", b"12346"),
        lambda data: b"",
    ],
    ids=["cut", "tensor", "number", "empty"],
)
def test_damage_is_noticed(tmp_path, damage):
    checkpoints.save({"weight": torch.ones(4), "steps": 12345}, path := tmp_path / "file")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(RunError, match="file is damaged"):
        checkpoints.load(path, CPU)


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", checkpoints.FORMAT + 1)
        checkpoints.save({"steps": 1}, tmp_path / "file")
    with pytest.raises(InputError, match="needs a newer rlharness"):
        checkpoints.load(tmp_path / "file", CPU)


def test_a_mismatch_names_the_tensor_and_both_shapes():
    with pytest.raises(
        RunError, match=r"weight is torch.float32 \[3, 2\] in the checkpoint, but torch.float32 \[4, 2\]"
    ):
        state.restore(nn.Linear(2, 4), state.capture(nn.Linear(2, 3)))
    with pytest.raises(RunError, match="has no bias"):
        state.restore(nn.Linear(2, 3), state.capture(nn.Linear(2, 3, bias=False)))


def test_second_names_for_parameters_stay_tied_after_a_restore():
    source, target, sequence = nn.GRU(2, 3), nn.GRU(2, 3), torch.ones(4, 2)
    state.restore(target, state.capture(source))
    assert torch.equal(target(sequence)[0], source(sequence)[0])
    assert torch.autograd.grad(target(sequence)[0].sum(), target.weight_ih_l0)[0].any()
