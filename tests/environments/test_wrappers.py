import json

import onnx
import pytest
import torch

from rlharness import InputError, Streams
from rlharness.config.library import CONF
from rlharness.training.assembly import build_environment
from support import KEEP_ALL, TINY_PPO, config_of, crashed, finished, lines_of, parts_of, trainer_of


def wrappers_in(run):
    metadata = {it.key: it.value for it in onnx.load(run.dir / "export/policy.onnx").metadata_props}
    return json.loads(metadata["rlharness.wrappers"])


def test_wrappers_apply_in_order_and_are_named_in_the_model_file():
    stack, reshape = (
        {"name": "FrameStackObservation", "stack_size": 3},
        {"name": "ReshapeObservation", "shape": [2, 6]},
    )
    given = "[{name:FrameStackObservation,stack_size:3},{name:ReshapeObservation,shape:[2,6]}]"
    run = finished(*TINY_PPO, "env=CartPole-v1", f"env.wrappers={given}")
    assert json.loads((run.dir / "task.json").read_text())["policies"][0]["observation_space"]["shape"] == [
        2,
        6,
    ]
    assert wrappers_in(run) == [stack, reshape]


def test_an_algorithm_learns_from_wrapped_rewards_and_scores_are_raw():
    job = (*TINY_PPO, "env=CartPole-v1", "env.wrappers=[{name:ClipReward,max_reward:0.25}]")
    assert trainer_of(*job).collect()[0]["reward"].unique().tolist() == [0.25]
    run = finished(*job)
    last = lines_of(run.dir / "metrics.jsonl")[-1]
    assert (last["episode_return"], run.result["eval"]["mean"]) == (
        last["episode_length"],
        run.result["eval"]["length"],
    )


@pytest.mark.parametrize(
    ("wrappers", "cause"),
    [
        ("[ClipActon]", "Did you mean ClipAction"),
        ("[{name:os:getcwd}]", "os:getcwd in env.wrappers is no Gymnasium wrapper"),
        ("[lost_module:Wrapper]", "could not be loaded"),
        ("[FrameStackObservation]", "could not be applied.*stack_size"),
        ("[{stack_size:3}]", "must be a list like"),
        ("NormalizeObservation", "Use agent.normalize_obs"),
    ],
)
def test_a_bad_wrapper_is_refused(wrappers, cause):
    with pytest.raises(InputError, match=cause):
        trainer_of("env=CartPole-v1", f"env.wrappers={wrappers}")


@pytest.mark.parametrize("name", sorted(file.stem for file in CONF.glob("env/*.yaml")))
def test_each_named_environment_plays(name):
    with parts_of(f"env={name}", f"eval.env={name}", "env.num_envs=1", "algo.rollout_steps=3") as parts:
        assert parts.collect()["valid"].all()
        assert parts.eval_env.single_observation_space == config_task(name).observation_space


def config_task(name):
    env = build_environment(config_of(f"eval.env={name}", "eval.env.num_envs=1").eval_env, Streams(0))
    env.close()
    return env.task


def test_atari_has_grey_frames_clipped_rewards_and_lives_that_end_a_return_but_no_episode():
    trainer = trainer_of(
        "env=ALE/MsPacman-v5",
        "env.num_envs=1",
        "algo.rollout_steps=300",
        "agent.channels=[2,2]",
        "total_steps=300",
    )
    rollout = trainer.collect()[0]
    assert (rollout["obs"].shape[2:], rollout["state"]["frames"].shape[2:]) == ((84, 84), (3, 84, 84))
    assert rollout["score"].max() >= 10
    assert torch.equal(rollout["reward"], rollout["score"].sign())
    death = int(rollout["life_lost"].nonzero()[0, 0])
    assert not rollout["is_first"][1 : death + 2].any()
    trainer.algorithms[0].baseline.scale_reward.forward = lambda reward, *_: reward
    assert trainer.learners[0].take_in(rollout, None)["target"][death].item() == pytest.approx(
        rollout["reward"][death].item(), abs=1e-6
    )
    trainer.close()


@pytest.mark.parametrize(
    ("env", "wrappers"),
    [
        ("pong", ["AtariPreprocessing", "ClipReward", "TimeLimit"]),
        ("MiniGrid-DoorKey-5x5-v0", ["FilterObservation"]),
        ("minigrid", ["minigrid.wrappers:RGBImgPartialObsWrapper", "minigrid.wrappers:ImgObsWrapper"]),
    ],
)
def test_pixels_train_resume_and_export(cli, env, wrappers):
    small = (
        "env.num_envs=2",
        "total_steps=64",
        "env.max_episode_steps=25",
        "agent.channels=[2,2]",
        "eval.episodes=1",
    )
    run = finished(*TINY_PPO, f"env={env}", *small, *KEEP_ALL)
    assert [it["name"] for it in wrappers_in(run)] == wrappers
    assert run.result["eval"]["length"] <= 25
    assert cli("resume", crashed(run, "copy", 32))[0] == cli("diff", run.dir, "copy")[0] == 0
