from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlharness import Buffer, BufferConfig, RunError
from rlharness.buffers.sum_tree import SumTree
from rlharness.core import tree
from rlharness.runs import checkpoints, state
from support import registry_with_toys

KINDS = ("uniform", "prioritised", "reservoir")


def new(kind, capacity, **options):
    plugin = registry_with_toys().find("buffer", kind).plugin
    return plugin.cls(plugin.config(**options), capacity)


def rows(start, count):
    """Each leaf tells the row's number, which starts at 1, so that it differs from fresh memory."""
    number = torch.arange(start, start + count) + 1
    pixels = (number % 256).to(torch.uint8)[:, None, None].expand(-1, 2, 3)
    return {"number": number, "obs": {"pixels": pixels, "odd": number % 2 == 1}, "half": number / 2}


def is_whole(batch):
    flat = tree.apply(lambda leaf: leaf.flatten(0, batch["number"].ndim - 1), batch)
    wanted = tree.gather(rows(0, 2000), flat["number"] - 1)
    same = tree.apply(lambda ours, got: ours.dtype == got.dtype and torch.equal(ours, got), wanted, flat)
    return all(tree.leaves(same))


@pytest.mark.parametrize("kind", KINDS)
@given(capacity=st.integers(1, 70), counts=st.lists(st.integers(0, 90) | st.none(), max_size=8))
def test_it_holds_and_samples_only_whole_rows_that_it_was_given(kind, capacity, counts):
    buffer, generator, first, end = new(kind, capacity), torch.Generator().manual_seed(0), 0, 0
    for count in counts:
        if count is None:
            buffer.reset()
            first = end
        else:
            buffer.insert(rows(end, count), generator)
            end += count
        assert (len(buffer), buffer.full) == (min(capacity, end - first), end - first >= capacity)
        if not len(buffer):
            assert buffer.contents() == {}
            with pytest.raises(RunError, match="empty"):
                buffer.sample(1)
            continue
        held, sample = buffer.contents(), buffer.sample(50, generator, batches=2)
        numbers = held["number"].tolist()
        assert numbers == sorted(set(numbers) & set(range(first + 1, end + 1)))
        assert kind == "reservoir" or numbers == list(range(end - len(buffer) + 1, end + 1))
        assert set(sample["number"].flatten().tolist()) <= set(numbers)
        assert (is_whole(held), is_whole(sample), sample["weight"].shape) == (True, True, (2, 50))
        buffer.prioritize(sample["slot"], sample["half"])


@pytest.mark.parametrize("at_once", [1, 7, 40])
def test_a_reservoir_keeps_early_and_late_rows_equally_often(at_once):
    generator, kept = torch.Generator().manual_seed(0), torch.zeros(40)
    for _ in range(trials := 150):
        buffer = new("reservoir", 10)
        for part in torch.arange(40).split(at_once):
            buffer.insert({"number": part}, generator)
        kept[buffer.contents()["number"]] += 1
    assert (kept.view(4, 10).mean(1) / trials).tolist() == pytest.approx([0.25] * 4, abs=0.035)


def test_priorities_set_the_chances_and_the_weights():
    buffer, generator = new("prioritised", 100, alpha=0.5, beta=0.5), torch.Generator().manual_seed(0)
    buffer.insert(rows(0, 3))
    buffer.prioritize(torch.tensor([0, 1, 2, 2]), torch.tensor([1.0, -4, 16, 9]))
    buffer.insert(rows(3, 1))  # a new row gets the highest priority so far
    for progress, weights in ((0, [1, 0.5**0.5, 0.5, 0.5]), (1, [1, 0.5, 0.25, 0.25])):
        buffer.schedule(progress)
        sample = tree.first(buffer.sample(44_000, generator))
        assert (sample["slot"].bincount() / 4000).tolist() == pytest.approx([1, 2, 4, 4], abs=0.07)
        assert torch.allclose(sample["weight"], torch.tensor(weights)[sample["slot"]], atol=1e-5)


@given(size=st.sampled_from([1, 32, 33, 1025, 40_000]), seed=st.integers(0, 99))
def test_a_sum_tree_draws_in_proportion_and_never_what_has_no_weight(size, seed):
    generator, sums = torch.Generator().manual_seed(seed), SumTree(size, torch.device("cpu"))
    index = torch.randperm(size, generator=generator)[:6]
    sums.set(index, torch.full(index.shape, 1e30, dtype=torch.float64))  # which must leave no trace
    sums.set(index, weight := torch.tensor([3, 0, 1, 0, 2, 4.0], dtype=torch.float64)[: len(index)])
    shares = sums.draw(4000, generator)[0].bincount(minlength=size)[index] / 4000
    np.testing.assert_allclose(shares, weight / weight.sum(), atol=0.035)
    assert shares[weight > 0].sum() == pytest.approx(1)


def test_a_sum_tree_gains_one_level_for_each_factor_of_32():
    assert [len(SumTree(32**power, torch.device("cpu")).levels()) for power in (1, 2, 4)] == [1, 2, 4]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [0, 30, 130])
def test_a_restored_buffer_goes_on_as_the_saved_one(kind, count, monkeypatch):
    monkeypatch.setattr("rlharness.core.columns.PIECE_BYTES", 64)
    saved, restored = new(kind, 50), new(kind, 50)
    saved.insert(rows(0, count))
    if count:
        saved.prioritize(torch.arange(9), torch.arange(9.0))
    checkpoints.save(state.capture(saved), Path("saved"))
    state.adopt(restored, checkpoints.load(Path("saved"), torch.device("cpu")))
    after = []
    for buffer in (saved, restored):
        buffer.insert(rows(count, 9), generator := torch.Generator().manual_seed(0))
        after.append({"sample": buffer.sample(40, generator), "contents": buffer.contents()})
    assert all(tree.leaves(tree.apply(torch.equal, *after)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"half": torch.zeros(2, 1)}, "cannot be stored"),
        ({"half": torch.zeros(2).double()}, "cannot be stored"),
        ({"more": torch.zeros(2)}, "cannot be stored"),
        ({"weight": torch.zeros(2)}, "cannot store the key weight"),
        ({"half": torch.zeros(3)}, "one first axis"),
        ({"half": torch.zeros(())}, "one first axis"),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_of_another_layout_are_refused_and_change_nothing(kind, change, words):
    buffer = new(kind, 9)
    buffer.insert(tree.apply(np.asarray, rows(0, 3)))
    with pytest.raises(RunError, match=words):
        buffer.insert(rows(3, 2) | change)
    assert buffer.contents()["number"].tolist() == buffer.sample(99)["number"].unique().tolist() == [1, 2, 3]


def test_a_plugin_that_leaves_a_slot_unwritten_is_stopped():
    class Skipping(Buffer):
        def place(self, arrival, generator):
            return 2 * arrival

    with pytest.raises(RunError, match=r"Skipping\.place gave slot 2"):
        Skipping(BufferConfig(), 9).insert(rows(0, 2))


def test_a_plugin_that_draws_an_unwritten_slot_is_stopped():
    buffer = new("uniform", 9)
    buffer.insert(rows(0, 2))
    buffer.draw = lambda shape, generator: (torch.full(shape, 2), torch.ones(shape))
    with pytest.raises(RunError, match="outside the 2 that are filled"):
        buffer.sample(1)
