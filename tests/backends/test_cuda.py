import json

import pytest
import torch

from support import ROOT, TINY_PG, TINY_PPO, TOY, command, finished


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    "job",
    [
        TINY_PG,
        (*TINY_PPO, "env=pendulum"),
        (*TINY_PPO, "env=CartPole-v1"),
        (*TINY_PG, "agent=transformer"),
        (*TINY_PPO, TOY, "env.kwargs={obs:camera,action:nested,mask:info}", "agent=lstm", "debug=true"),
    ],
)
def test_a_gpu_run_repeats_and_is_scored_the_same_without_a_gpu(job, compile):
    first, second = (finished(*job, "backend=cuda", f"backend.compile={compile}") for _ in range(2))
    assert first.result["fingerprint"] == second.result["fingerprint"]
    score = json.loads(
        command("eval", first.dir, "--json", CUDA_VISIBLE_DEVICES="", PYTHONPATH=str(ROOT / "tests")).stdout
    )
    assert score["mean"] == first.result["eval"]["mean"]


def test_without_a_gpu_cuda_is_bad_input():
    done = command("backend=cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "backend=cuda needs a GPU" in done.stderr
