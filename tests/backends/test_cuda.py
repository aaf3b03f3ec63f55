import json

import pytest
import torch

import rlharness
from rlharness.runs.folder import RunFolder
from support import (
    KEEP_ALL,
    ROOT,
    TINY,
    TINY_PG,
    TINY_PPO,
    TINY_REPLAY,
    TOY,
    command,
    crashed,
    finished,
    trainer_of,
)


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
        (*TINY, "algo=a2c", "env=acrobot"),
        (*TINY, "algo=impala", "actors=3", "actor.epsilon=0.1"),
        (*TINY_PPO, "env=pettingzoo", "env.id=game_toys", "env.global_state=true"),
        (*TINY, *TINY_REPLAY, "algo=sac", "env=pendulum", "algo.buffer=reservoir"),
        (*TINY, *TINY_REPLAY, "algo=td3", "env=Pendulum-v1", "algo.n_step=3"),
        (
            *TINY,
            *TINY_REPLAY,
            "algo=dqn",
            "algo.buffer=prioritised",
            "algo.dueling=true",
            "agent.frames=3",
            TOY,
            "env.kwargs={obs:planes,mask:info}",
        ),
    ],
)
def test_a_gpu_run_repeats_and_resumes_and_is_scored_the_same_without_a_gpu(job, compile):
    first, second = (
        finished(*job, *KEEP_ALL, "backend=cuda", f"backend.compile={compile}") for _ in range(2)
    )
    assert first.result["fingerprint"] == second.result["fingerprint"]
    copy = rlharness.resume(crashed(first, "copy", RunFolder(first.dir).saved()[0]))
    assert copy.result["fingerprint"] == first.result["fingerprint"]
    score = json.loads(
        command("eval", first.dir, "--json", CUDA_VISIBLE_DEVICES="", PYTHONPATH=str(ROOT / "tests")).stdout
    )
    assert score["mean"] == first.result["eval"]["mean"]


def test_without_a_gpu_cuda_is_bad_input():
    done = command("backend=cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "backend=cuda needs a GPU" in done.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_buffer_lives_on_the_gpu_and_must_fit_there():
    trainer = trainer_of(*TINY, *TINY_REPLAY, "algo=dqn", "backend=cuda")
    trainer.iterate()
    assert trainer.learners[0].replay.contents()["obs"].is_cuda
    with pytest.raises(rlharness.InputError, match="are free on cuda"):
        trainer_of("algo=dqn", "backend=cuda", "algo.buffer_size=1e10")
