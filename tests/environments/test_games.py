import copy
import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mpe2 import simple_speaker_listener_v4
from PIL import Image

import rlharness
from game_toys import Party, SavingParty
from rlharness import InputError
from rlharness.environments.game_policies import policies_of
from rlharness.interactive.own import game_plugin
from rlharness.runs import state
from rlharness.runs.folder import RunFolder
from rlharness.serving import Policy
from rlharness.serving.app import load_models
from rlharness.serving.settings import Settings
from support import (
    KEEP_ALL,
    TINY,
    TINY_PG,
    TINY_PPO,
    TINY_REPLAY,
    crashed,
    finished,
    lines_of,
    run_of,
    trainer_of,
)

PARTY = ("env=pettingzoo", "env.id=game_toys")
REDS = (*PARTY, "env.kwargs.players=[red_0,red_1]")


def test_players_are_rows_that_are_valid_only_while_they_play():
    with closing(trainer_of(*TINY_PPO, *PARTY, "env.num_envs=2", "algo.rollout_steps=7")) as trainer:
        tasks, (red, pilot, guest) = trainer.actors.tasks, trainer.collect()
    assert [(it.policy, it.players, it.num_envs) for it in tasks] == [
        ("red", ("red_0", "red_1"), 4),
        ("pilot", ("pilot",), 2),
        ("guest", ("guest",), 2),
    ]

    def times(rollout, row):
        flags = ("valid", "is_first", "terminated", "truncated")
        return [rollout[flag][:, row].nonzero()[:, 0].tolist() for flag in flags]

    assert times(red, 0) == times(red, 2) == times(pilot, 1) == [[*range(7)], [0, 6], [], [5]]
    assert times(red, 1) == times(red, 3) == [[0, 1, 6], [0, 6], [1], []]
    assert times(guest, 0) == [[3, 4], [3], [4], []]
    assert pilot["next_obs"]["time"][:, 0].tolist() == [1, 2, 3, 4, 5, 6, 1]
    assert torch.equal(red["reward"], (red["valid"] & (red["env_action"] == red["obs"] - 10)).float())


def test_players_that_differ_in_their_spaces_learn_and_each_model_file_plays_alone(cli):
    run = finished(
        "preset=none", *PARTY, "total_steps=9000", "algo.rollout_steps=24", "algo.lr=3e-3", "run_dir=r"
    )
    best = {"red": 4, "pilot": 6, "guest": 2}
    assert all(it["mean"] > 0.75 * best[name] for name, it in run.result["eval"]["policies"].items())
    assert {"red/policy_loss", "guest/episode_return"} <= lines_of(run.dir / "metrics.jsonl")[-1].keys()

    game, earned = Party(), 0
    files = {it: Policy(run.dir / "export" / it.partition("_")[0]) for it in game.possible_agents}
    obs, infos = game.reset(seed=5)
    while game.agents:
        actions = {player: files[player].predict(obs[player], **infos[player]) for player in game.agents}
        obs, rewards, _, _, infos = game.step(actions)
        earned += sum(rewards.values())
    assert earned > 0.75 * 16
    assert files["red_1"].card.players == ("red_0", "red_1")
    assert load_models(Settings((("", run.dir),))).keys() == {"r-red", "r-pilot", "r-guest"}
    assert rlharness.load(run, policy="guest").predict(np.full(2, 3.0), action_mask=[1, 1, 1]) == 2

    assert cli("export", "r", "--policy", "red", "--out", "red.onnx")[0] == 0
    assert Path("red.onnx").read_bytes() == Path("r/export/red/policy.onnx").read_bytes()
    assert cli("export", "r", "--part", "critic", "--format", "onnx")[0] == 0
    assert len(list(Path("r/export").glob("*/critic.onnx"))) == 3
    assert (
        json.loads(cli("eval", "r", "--json", "--video", "game.gif")[1])["mean"] == run.result["eval"]["mean"]
    )
    assert (
        rlharness.evaluate(run, overrides=["eval.env.max_episode_steps=4"])["policies"]["pilot"]["length"]
        == 4
    )
    assert Image.open("game.gif").n_frames == 6
    for arguments, message in [
        (
            ("export", "r", "--out", "all.onnx"),
            "has several policies, so name one. Choose from red, pilot, guest",
        ),
        (("export", "r", "--out", "r/export/red"), "would replace the run's own files"),
        (("eval", "r/export/red/policy.onnx", *PARTY), "Score its run instead"),
        (("eval", "r/export/red/policy.onnx"), "Score its run instead"),
        (("inspect", "r"), "Name one of these: r/export/guest"),
    ]:
        status, _, err = cli(*arguments)
        assert (status, message in err) == (2, True), err


@pytest.mark.parametrize(
    "job",
    [
        (*TINY_PPO, "env.global_state=true", "agent=gru", "env.policies=player", "debug=true"),
        (
            *TINY_PG,
            "actors=3",
            "deploy=processes",
            "env.kwargs.players=[red_0,guest,ghost]",
            "env.policies=player",
        ),
        (*TINY, *TINY_REPLAY, "algo=dqn", "algo.n_step=2", "env.kwargs.fault=discrete", "env.workers=2"),
    ],
    ids=["mappo", "pg", "dqn"],
)
def test_a_game_resumes_and_verifies(job):
    run = finished(*job, *PARTY, *KEEP_ALL, "export.formats=[onnx]")
    copy = rlharness.resume(crashed(run, "copy", RunFolder(run.dir).saved()[0]))
    assert copy.result["fingerprint"] == run.result["fingerprint"]
    assert rlharness.verify(run)["same"]
    (model := run.dir / "export/guest/policy.onnx").write_bytes(b"")
    assert f"{model} does not match its recorded digest." in rlharness.verify(run)["problems"]


def test_only_the_critic_reads_the_global_state():
    with closing(trainer_of(*TINY_PPO, *REDS, "env.global_state=true")) as trainer:
        (rollout,), algorithm = trainer.collect(), trainer.learners[0].algorithm
    assert rollout["global_state"][0, 0].tolist() == [0, *(rollout["obs"][0, :2] - 10).tolist()]
    assert rollout["next_global_state"][:7, 0, 0].tolist() == [1, 2, 3, 4, 5, 6, 1]
    batch = rollout | algorithm.prepare(rollout)
    other = batch | {"global_state": batch["global_state"] + 1}
    values = [algorithm.baseline.value(algorithm.agent.recall(it), it) for it in (batch, other)]
    assert torch.allclose(values[0], batch["target"] - batch["advantage"], atol=1e-6)
    assert not torch.allclose(*values)
    assert torch.equal(algorithm.agent.unroll(batch), algorithm.agent.unroll(other))


def test_one_policy_for_all_is_laid_out_like_any_run():
    run = finished(*TINY_PPO, *REDS)
    assert rlharness.evaluate(run.dir / "export/policy.onnx")["mean"] == run.result["eval"]["mean"]
    assert (run.result["eval"]["episodes"], run.result["eval"]["length"]) == (3, 4)


def test_a_real_game_starts_from_the_weights_of_another_run():
    class Talk(rlharness.Game):
        def make(self):
            return simple_speaker_listener_v4.parallel_env()

    job = (*TINY_PPO, "export.formats=[]")
    first = rlharness.train(*job, env=Talk)
    second = rlharness.train(
        *job, f"init_from={first.dir}", "algo.lr=1e-12", env=simple_speaker_listener_v4.parallel_env
    )
    for name in ("speaker_0", "listener_0"):
        a, b = (rlharness.load(it, policy=name).get_weights("policy") for it in (first, second))
        assert all(np.allclose(a[key], b[key]) for key in a)


def test_a_game_that_does_not_repeat_itself_needs_state_hooks():
    unseeded = run_of(*TINY_PPO, *PARTY, "env.kwargs.fault=unseeded", "export.formats=[]")
    assert "cannot be restored exactly" in unseeded.result["error"]
    with closing(game_plugin(SavingParty).cls(rlharness.GameConfig(1), rlharness.Streams(0))) as env:
        env.reset(torch.empty(1, 0), restart=True)
        saved, seen = copy.deepcopy(state.capture(env)), env.observe()
        env.reset(torch.empty(1, 0), restart=True)
        state.adopt(env, saved)
        assert str(env.observe()) == str(seen)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (("env=pettingzoo",), "needs env.id"),
        (("env=pettingzoo", "env.id=mpe2.simple_spreed_v4"), "Did you mean mpe2.simple_spread_v4"),
        (("env=pettingzoo", "env.id=os"), "module of Python's own"),
        (("env=pettingzoo", "env.id=gym_toys"), "has no parallel_env"),
        ((*PARTY, "env.kwargs.size=3"), "could not be made with env.kwargs"),
        ((*PARTY, "env.policies=each"), "env.policies must be group or player"),
        ((*PARTY, "env.policies={all:'*'}"), "red_0 and pilot differ in their spaces"),
        ((*PARTY, "env.policies={red:'red_*'}"), "must give pilot one policy, but gives it 0"),
        ((*PARTY, "env.policies={red:[red_0,blue]}"), "names no player"),
        ((*REDS, "algo=dqn", "env.global_state=true"), "algo=dqn has no use for env.global_state"),
        ((*PARTY, "algo=dqn"), "dqn needs"),
        ((*PARTY, "eval.env.kwargs.players=[red_0]"), "eval.env needs the players of env"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(overrides, message):
    with pytest.raises(InputError, match=message):
        run_of("preset=none", *overrides)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("stranger", "'nobody' is in `agents`"),
        ("index", "0 is in the rewards"),
        ("sum", "rewards must be a dict"),
    ],
)
def test_what_belongs_to_no_player_stops_the_run(fault, message):
    assert message in run_of(*TINY_PPO, *PARTY, f"env.kwargs.fault={fault}").result["error"]


def test_each_policy_acts_at_random_until_its_own_steps_reach_learning_starts():
    job = "algo=sac", "env=mpe2.simple_adversary_v3", "env.kwargs.continuous_actions=true"
    with closing(trainer_of(*TINY, *TINY_REPLAY, *job, "algo.learning_starts=100")) as trainer:
        early = [(trainer.iterate(), trainer.order().habits.uniform)[1] for _ in range(4)]
    assert [set(it) - {""} for it in early] == [
        {"adversary_0", "agent"},
        {"adversary_0"},
        {"adversary_0"},
        set(),
    ]


@given(
    st.dictionaries(st.text("aB_/. 01", max_size=4), st.integers(0, 2), min_size=1),
    st.sampled_from(["group", "player"]),
)
def test_each_player_gets_one_policy_whose_name_suits_a_folder(forms, wish):
    try:
        policies = policies_of(wish, list(forms), list(forms.values()))
    except InputError as error:
        policies = {"clash": range(len(forms))} if "would share a folder" in str(error) else {}
    else:
        assert len(policies) == len(forms if wish == "player" else set(forms.values()))
    assert sorted(place for places in policies.values() for place in places) == list(range(len(forms)))
    assert all(re.fullmatch(r"[\w-]+", name) for name in policies)
