"""Real builds of small steps, each of which the first call has compared with eager PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from rlharness import BackendConfig, RunError
from rlharness.backends import rewrites
from rlharness.backends.cpu import CPU
from rlharness.backends.programs import Loop, Package

pytestmark = pytest.mark.skipif(bool(CPU.compile_obstacle()), reason="needs a C++ compiler")


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


class Steps(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("a", random(96, 80))
        self.register_buffer("b", random(96, 80) + 1)

    def products(self, x):
        a, batch = self.a, x.view(4, 24, 80)
        return {
            "plain": x[:, :40] @ a[:40],
            "left": x.T @ a,
            "right": x @ a.T,
            "both": x.T[:, :80] @ a.T,
            "row": x[5:6] @ a.T,
            "column": x @ a[7:8].T,
            "strided column": x.T @ a[:, 3:4],
            "batch": batch @ batch.transpose(1, 2),
            "shared": batch @ a.T.expand(4, 80, 96),
            "sum": x.abs().sum(),
        }

    def swap(self, x):
        before = self.a.clone()
        self.a.copy_(self.b)
        self.b.copy_(before)
        self.a.add_(x)
        return {"before": before, "same": x, "transposed": x.T, "nothing": x[:0]}

    def literals(self, x):
        return x[:, :4] * torch.tensor([1.0, 2.0, 3.0, 4.0]).add_(x[0, :4]) + torch.tensor(2.0)

    def nothing(self, x):
        return {}

    def convolve(self, x):
        image = self.a.add_(x)[None, None]
        edges = nn.functional.conv2d(image, self.b[None, None, :3, :3])
        image.mul_(x[0, 0] > 0)
        return edges

    def sort(self, x):
        return self.a.add_(x).sort().values

    def pick(self, index):
        return self.a[index]

    def tanh(self, x):
        return x.tanh()


def compiled(name, owner=None):
    return CPU(BackendConfig(compile=True)).repeat(getattr(owner or Steps(), name))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, Loop) for name in ("products", "swap", "literals", "nothing")),
        ("convolve", Package),
        ("sort", Package),
    ],
)
def test_a_step_is_captured_if_it_can_be_and_is_right_either_way(name, kind):
    ours, theirs, inputs = Steps(), Steps(), random(5, 96, 80)
    step, eager = compiled(name, ours), CPU(BackendConfig(compile=False)).repeat(getattr(theirs, name))
    torch.testing.assert_close(step(inputs), eager(inputs), atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert type(step.program) is kind


def test_an_index_out_of_range_is_an_error():
    step = compiled("pick")
    assert step(torch.tensor([[0, 95]])).equal(Steps().a[None, [0, 95]])
    with pytest.raises(RuntimeError, match="index out of bounds"):
        step(torch.tensor([[0, 96]]))


def test_the_built_tanh_stays_within_one():
    """Every float32 from 4 to 8, as fused multiplications round otherwise than eager ones."""
    x = torch.arange(*torch.tensor([4.0, 8.0]).view(torch.int32), dtype=torch.int32).view(torch.float32)
    assert 0.999999 < compiled("tanh")(x.view(-1, 4096)).max() <= 1
    assert rewrites.tanh(x).max() <= 1


def test_a_loop_follows_state_that_has_moved_and_leaves_earlier_results_alone():
    step = compiled("swap", owner := Steps())
    first = step(random(1, 96, 80))["before"]
    owner.a.data = torch.ones(96, 80)
    assert step(random(1, 96, 80))["before"].unique().tolist() == [1]
    assert first[0].equal(Steps().a)
    owner.a.data = torch.ones(80, 96).T
    with pytest.raises(RunError, match="another shape, dtype or layout"):
        step(random(1, 96, 80))


def test_threads_can_share_a_step():
    step, inputs = compiled("products"), random(8, 1, 96, 80)
    alone = [step(x)["batch"] for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: step(x)["batch"], [*inputs] * 50))
    assert all(map(torch.equal, together, alone * 50))


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_an_interleaved_pass_sees_what_was_written_after_the_one_before(compile, order):
    tape = torch.ones([(3, 96, 80)[axis] for axis in order]).permute(order)

    def between(row, same):
        tape[row + 1 :] = float(same[0, 0]) + 1

    results = CPU(BackendConfig(compile=compile)).interleave(Steps().swap, "same")(tape, between)
    assert results["same"][:, 0, 0].tolist() == [1, 2, 3]
