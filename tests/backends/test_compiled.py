"""Real builds, which take some seconds each."""

import json
from pathlib import Path

import pytest
import torch
from torch import nn

import rlharness
from rlharness import BackendConfig, RunError
from rlharness.backends import cache, rewrites
from rlharness.backends.cpu import CPU
from support import TINY_PG, TINY_PPO, command, finished, run_of, trainer_of

pytestmark = pytest.mark.skipif(bool(CPU.compile_obstacle()), reason="needs a C++ compiler")


class Accumulator(nn.Module):
    def __init__(self, gain=2.0):
        super().__init__()
        self.gain = gain
        self.register_buffer("total", torch.zeros(3))

    def add(self, inputs):
        self.total.add_(self.gain * inputs["x"].tanh() - inputs["y"])
        return {"total": self.total.clone(), "sign": {"positive": inputs["x"] > 0}}

    def echo(self, x):
        return x * self.total


def compiled(step):
    return CPU(BackendConfig(compile=True)).repeat(step)


def inputs(length):
    x = torch.randn(3, length, generator=torch.Generator().manual_seed(length)).T  # not contiguous
    return {"x": x, "y": torch.ones(length, 3)}


def test_one_build_serves_any_length_and_guards_its_inputs(tmp_path, monkeypatch):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path))
    ours, eager = Accumulator(), Accumulator()
    step, reference = compiled(ours.add), CPU(BackendConfig(compile=False)).repeat(eager.add)
    for length in (1, 5, 200):
        reordered = dict(reversed(inputs(length).items()))
        torch.testing.assert_close(
            step(reordered if length > 1 else inputs(1)), reference(inputs(length)), atol=1e-3, rtol=0
        )
    torch.testing.assert_close(ours.total, eager.total)

    for wrong in (torch.ones(2, 3).double(), torch.ones(2, 4)):
        with pytest.raises(RunError, match=r"built for an input of.*backend.compile=false"):
            step(inputs(2) | {"x": wrong})
    ours.gain = 3.0
    with pytest.raises(RunError, match=r"Accumulator\.gain has changed"):
        step(inputs(2))
    with step.backend.undisturbed(), pytest.raises(RunError, match="has changed"):
        step(inputs(2))

    (file,) = tmp_path.rglob("*.pt2")
    built = file.stat().st_ino
    expected = compiled(Accumulator().add)(inputs(4))
    assert file.stat().st_ino == built
    file.write_bytes(file.read_bytes()[:1000])
    torch.testing.assert_close(compiled(Accumulator().add)(inputs(4)), expected, atol=0, rtol=0)


def test_a_step_that_writes_no_state_can_be_repeated():
    owner = Accumulator()
    owner.total.fill_(2)
    assert compiled(owner.echo)(torch.ones(2, 3)).tolist() == [[2, 2, 2]] * 2


def test_a_wrong_build_is_refused_and_not_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path))
    monkeypatch.setitem(rewrites.FASTER, torch.ops.aten.tanh.default, torch.sigmoid)
    with pytest.raises(RunError, match="disagrees with eager PyTorch on total"):
        compiled(Accumulator().add)(inputs(4))
    assert not list(tmp_path.rglob("*.pt2"))


def test_a_compile_that_fails_says_why_and_does_not_fall_back():
    result = run_of(*TINY_PG, "algo=peeking", "backend.compile=true").result
    assert (result["status"], result["steps"]) == ("failed", 0)
    assert "reads a tensor's value" in result["error"]
    assert "backend.compile=false" in result["error"]


def test_compiled_runs_repeat_whether_the_cache_is_cold_or_warm(tmp_path):
    def run(name, cache_dir, *more):
        done = command(
            *TINY_PPO,
            "backend.compile=true",
            f"run_dir={name}",
            "--json",
            *more,
            RLHARNESS_CACHE=str(cache_dir),
        )
        assert done.returncode == 0, done.stderr
        assert all(line.startswith(("Training", "Compiling", "step")) for line in done.stderr.splitlines())
        return json.loads(done.stdout)["fingerprint"], Path(name, "export/policy.onnx").read_bytes()

    cold = run("cold", first := tmp_path / "first")
    builds = sorted(first.rglob("*"))
    assert run("warm", first) == cold
    assert run("rebuilt", tmp_path / "second") == cold
    other = run("other", first, "seed=1", "algo.lr=0.002")
    assert (other[0] != cold[0], other[1] != cold[1]) == (True, True)
    assert sorted(first.rglob("*")) == builds


@pytest.mark.parametrize(
    "overrides",
    [(*TINY_PPO, "env=Pendulum-v1"), (*TINY_PG, "env=recall", "agent=recurrent")],
    ids=["ppo-gym-box", "pg-tensor-memory"],
)
def test_compiled_training_follows_eager_training(overrides):
    eager, native = (trainer_of(*overrides, f"backend.compile={mode}") for mode in (False, True))
    with native.backend.activated():
        for _ in range(3):
            assert native.iterate() == pytest.approx(eager.iterate(), rel=1e-3, abs=1e-5)
    torch.testing.assert_close(
        native.algorithms.state_dict(), eager.algorithms.state_dict(), atol=1e-4, rtol=1e-3
    )
    places = ("deploy=local", "deploy=processes")
    assert len({finished(*overrides, "backend.compile=true", it).result["fingerprint"] for it in places}) == 1


def test_the_cache_key_covers_the_thread_count():
    def path(threads):
        with CPU(BackendConfig(threads=threads)).activated():
            return cache.path("step", "", torch.device("cpu"))

    assert path(1) == path(1) != path(2)


class Normed(nn.Sequential):
    compiles = True

    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU())


def test_batch_norm_compiles_with_its_statistics():
    runs = [
        rlharness.train(*TINY_PPO, "total_steps=1", f"backend.compile={it}", "debug=true", agent=Normed)
        for it in (False, True)
    ]
    eager, native = (rlharness.load(run.dir, agent=Normed).get_weights("encoder.network.1") for run in runs)
    torch.testing.assert_close(native, eager, atol=1e-3, rtol=1e-3)
    assert native["encoder.network.1.num_batches_tracked"] == 4
