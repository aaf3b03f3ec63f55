import torch
from hypothesis import given
from hypothesis import strategies as st

from rlharness import Episodes
from rlharness.training import minibatches as module


def dealt(lengths, size, epochs, memory):
    steps, rows = max(lengths), len(lengths)
    ids = torch.arange(steps * rows).view(steps, rows)
    data = {
        "id": ids,
        "valid": torch.arange(steps)[:, None] < torch.tensor(lengths),
        "state": {"h": ids} if memory else {},
    }
    groups = list(module.minibatches(data, Episodes(size, epochs), 12, 5, torch.Generator().manual_seed(0)))
    for group in groups if memory else ():
        assert torch.equal(group["state"]["h"], group["id"][:, :1])
    return data, torch.cat([group["id"] for group in groups]), torch.cat([group["valid"] for group in groups])


lengths = st.lists(st.integers(1, 12), min_size=1, max_size=5)


@given(lengths, st.integers(1, 70), st.integers(1, 3), st.booleans())
def test_each_epoch_covers_each_valid_row_once(lengths, size, epochs, memory):
    data, ids, valid = dealt(lengths, size, epochs, memory)
    for epoch, counted in zip(ids.chunk(epochs), valid.chunk(epochs), strict=True):
        assert sorted(epoch[counted].tolist()) == data["id"][data["valid"]].tolist()
    assert ids.shape[1:] == dealt([12] * len(lengths), size, epochs, memory)[1].shape[1:]


@given(lengths, st.integers(1, 70))
def test_no_minibatch_is_left_with_a_few_stray_rows(lengths, size):
    counts = dealt(lengths, size, 1, memory=False)[2].sum((1, 2))
    assert counts.max() - counts.min() <= 1


@given(lengths, st.integers(1, 70))
def test_with_memory_a_sequence_keeps_its_order(lengths, size):
    _, ids, valid = dealt(lengths, size, 1, memory=True)
    assert (ids.diff(dim=1)[valid[:, 1:]] == len(lengths)).all()


def test_the_memory_budget_changes_no_minibatch(monkeypatch):
    whole = dealt([12, 7, 9], 4, 2, memory=False)[1]
    monkeypatch.setattr(module, "GROUP_BYTES", 100)
    assert torch.equal(dealt([12, 7, 9], 4, 2, memory=False)[1], whole)
