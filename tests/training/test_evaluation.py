import json
import shutil

import pytest

from support import TINY_PG, TINY_PPO, TOY, edit, finished, lines_of


@pytest.mark.parametrize("episodes", [1, 50, 101])
def test_exactly_the_episodes_asked_for_are_scored_on_raw_rewards(episodes):
    score = finished(*TINY_PPO, "env=chain", f"eval.episodes={episodes}").result["eval"]
    assert (score["episodes"], score["mean"], score["std"], score["cut_short"]) == (episodes, 3, 0, 0)


def test_a_crash_in_eval_is_told_in_a_line(cli):
    folder = finished(*TINY_PPO, TOY).dir
    edit(folder / "config.yaml", "kwargs: {}", "kwargs: {fault: crash}")
    status, _, error = cli("eval", folder)
    assert (status, error.count("\n"), "the simulator broke (gym_toys.py, line" in error) == (1, 1, True)


def test_eval_env_is_used_for_evaluation_alone():
    run = finished(*TINY_PPO, "env=still", "eval.env.max_episode_steps=7", "eval.every=128")
    lines = lines_of(run.dir / "metrics.jsonl")
    assert {line["episode_return"] for line in lines} == {3}
    assert [line.get("eval_mean") for line in lines] == [None, 7, None, 7]


def test_episodes_without_a_time_limit_are_cut_and_counted():
    score = finished(*TINY_PPO, "env=CliffWalking-v1", "eval.max_steps=5").result["eval"]
    assert (score["episodes"], score["cut_short"], score["length"]) == (3, 3, 5)


@pytest.mark.parametrize("job", [TINY_PG, (*TINY_PPO, "env=Pendulum-v1")], ids=["tensor", "gym"])
def test_eval_gives_a_moved_run_its_own_score(cli, job):
    run = finished(*job)
    shutil.move(run.dir, "moved here")
    assert json.loads(cli("eval", "moved here", "--json")[1]) == run.result["eval"] | {
        "step": run.result["steps"]
    }
    assert "over 7 greedy episodes" in cli("eval", "moved here", "--episodes", 7)[1]
