"""Each fault that exported policies are known for keeps its file from being published."""

from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import rlharness
from gym_toys import Toy
from rlharness import RunError
from rlharness.blocks import Normalizer
from rlharness.blocks.box import BoxHead
from rlharness.blocks.readers import Image
from rlharness.exporters.onnx import ONNX, ONNXConfig
from support import TINY_PPO, TOY, finished, parts_of

PENDULUM = (*TINY_PPO, "env=pendulum")


def broken(part, method, replacement):
    """An exporter that writes the policy with one method replaced."""

    class Broken(ONNX):
        def __init__(self, config: ONNXConfig):
            super().__init__(config)

        def write(self, graph, path):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(part, method, replacement)
                super().write(graph, path)

    return Broken


def refusal(export, exporter):
    with pytest.raises(RunError, match="was not written") as caught:
        export("out", exporter=exporter)
    assert not list(Path("out").iterdir())
    return str(caught.value)


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    run = finished(*PENDULUM, "agent.activation=relu", f"run_dir={tmp_path_factory.mktemp('pendulum')}")
    return lambda out, **options: rlharness.export_run(run, out, **options)


def test_the_same_exporter_without_a_fault_passes(pendulum):
    assert pendulum("out", exporter=broken(Normalizer, "forward", Normalizer.forward)) == [
        Path("out/policy.onnx")
    ]


@pytest.mark.parametrize(
    ("part", "method", "replacement", "where"),
    [
        (Normalizer, "forward", lambda self, x: x, "on real observations"),
        (BoxHead, "to_env", lambda self, x: x.clamp(-2, 2), "on real observations"),
        (
            Normalizer,
            "forward",
            lambda self, x: (x - self.shift) * self.scale,
            "far outside the trained range",
        ),
    ],
    ids=["normaliser", "action scaling", "clip of the observation"],
)
def test_a_missing_step(pendulum, part, method, replacement, where):
    assert where in refusal(pendulum, broken(part, method, replacement))


def test_a_missing_clip_of_the_action_that_real_observations_never_reach():
    run = finished(*PENDULUM, "agent.activation=relu", "agent.normalize_obs=false")
    exporter = broken(BoxHead, "to_env", lambda self, x: self.centre + self.scale * x)
    words = refusal(lambda out, **own: rlharness.export_run(run, out, **own), exporter)
    assert "far outside the trained range" in words


def test_a_wrong_sign_in_a_narrow_action_beside_a_wide_one():
    class Gripper(Toy):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.Box(np.float32([-0.004, 0]), np.float32([0.004, 2000]))

    usual, agent = BoxHead.to_env, rlharness.build(env=Gripper).agent
    assert agent.export("right.onnx")
    flipped = broken(BoxHead, "to_env", lambda self, x: usual(self, x) * torch.tensor([-1, 1]))
    assert "actions holds" in refusal(agent.export, flipped)


def test_a_fixed_batch_size(pendulum):
    class Fixed(ONNX):
        def write(self, graph, path):
            torch.onnx.export(graph.module, graph.example, path, input_names=["obs"], dynamo=False)

    assert "at batch size 1" in refusal(pendulum, Fixed)


def test_swapped_axes_of_a_square_image():
    agent = parts_of(TOY, "env.kwargs.obs=planes", "agent.channels=[4]").agent
    usual = Image.forward
    assert "instead of" in refusal(
        agent.export, broken(Image, "forward", lambda self, x: usual(self, x).transpose(2, 3))
    )


@pytest.mark.parametrize("memory", ["agent=gru", "agent.frames=3"])
@pytest.mark.parametrize(
    "restart",
    [
        lambda self, state, is_first, info: state,
        lambda self, state, is_first, info: {key: it * (~is_first).all() for key, it in state.items()},
    ],
    ids=["never", "in all rows at once"],
)
def test_memory_that_is_not_reset_row_by_row(memory, restart):
    words = refusal(parts_of(memory).agent.export, broken(rlharness.Agent, "restart", restart))
    assert "through episodes in a row" in words


@pytest.mark.parametrize(
    "condition",
    [lambda x: x.abs().max() > 500, lambda x: x.min() > 1e4, lambda x: x[0, 1] == 0, lambda x: len(x) > 64],
    ids=["any is large", "all are large", "exactly zero", "a large batch"],
)
@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".pt2"])
def test_a_branch_that_usual_values_never_take(condition, suffix):
    class Guarded(nn.Linear):
        def forward(self, x):
            return -super().forward(x) - 1 if condition(x) else super().forward(x)

    with pytest.raises(RunError, match="was not written"):
        rlharness.export_module(Guarded(4, 2), f"model{suffix}", {"x": ((None, 4), torch.float32)})
    assert not list(Path().iterdir())


def test_a_rare_branch_in_the_network_of_an_agent_fails_the_run():
    class Guarded(nn.Module):
        def forward(self, x):
            return x / 100 if x.abs().max() > 100 else x

    with pytest.raises(RunError, match=r"onnx check did not pass: .* far outside the trained range"):
        rlharness.train(*TINY_PPO, "agent.normalize_obs=false", "run_dir=run", agent=Guarded)
    assert not list(Path("run/export").glob("*policy*"))
