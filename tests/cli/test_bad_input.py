import sys
from pathlib import Path

import pytest

from support import TINY_PG, contents

CASES = {
    "algo.lrr=1": "algo.lrr is not an option of ppo. Did you mean algo.lr?",
    "+algo.lrr=1": "Did you mean algo.lr?",
    "++totl_steps=1": "Did you mean total_steps?",
    "algo.learning_rate=1": "Did you mean algo.lr?",
    "env.id=Acrobot-v1": "but of env=gym",
    "lr=0.1": "Did you mean algo.lr?",
    "eval.episode=3": "Did you mean eval.episodes?",
    "eval.env.gravty=3 env=pendulum": "Did you mean eval.env.gravity?",
    "algorithm=pg": "Did you mean algo?",
    "algo=ppp": "Did you mean algo=ppo?",
    "+env=cartpol": "Did you mean env=cartpole?",
    "preset=ppo_cartpol": "Did you mean preset=ppo_cartpole?",
    "+preset=nome": "Did you mean preset=none?",
    "algo=pg algo.clip=0.1": "algo.clip is not an option of pg",
    "algo.gamma=1.5": "algo.gamma must be at least 0 and at most 1, not 1.5",
    "algo.lr=": "algo.lr must be a number",
    "seed=1,2": "add -m",
    "total_steps=1.5": "total_steps must be a whole number",
    "agent.activation=rel": "Did you mean agent.activation=relu?",
    "eval=3": "eval is a section",
    "env=gym": "env=gym needs env.id",
    "env=CartPole-v7": "Did you mean CartPole-v1?",
    "env=gym env.id=acrobot": "Did you mean Acrobot-v1?",
    "env=nowhere:Thing-v0": "No module named 'nowhere'",
    "env=CartPole-v1 env.kwargs.colour=red": "unexpected keyword argument 'colour'",
    "env=gym_toys:Toy-v0 env.kwargs.obs=text": "obs is a Text space",
    "algo=pg env=gym_toys:Endless-v0": "env.max_episode_steps",
    "eval.env=pendulum": "eval.env needs the observation_space of env",
    "hydra.run.dir=x": "Use run_dir",
    "run_dir=${nothing}": "nothing",
    "run_dir=": "run_dir is empty",
    "seed=1 algo": "'algo' is not of the form key=value",
    "lst": "Did you mean list?",
    "list algorythm": "Did you mean algo?",
    "--sede=1": "unrecognized arguments",
    "--config-dir nowhere": "is not a folder",
    "--config-name confg": "Did you mean config?",
    "-m algo=pg,ppx": "Did you mean algo=ppo?",
    "env=CartPole-v7 env.workers=2": "Did you mean CartPole-v1?",
    "resume nowhere": "nowhere is not a run folder",
    "verify nowhere --steps 0": "--steps must be at least 1",
    "diff nowhere": "required: other",
    "eval nowhere": "nowhere is not a run folder",
    "eval nowhere --episodes 0": "--episodes must be at least 1",
}


@pytest.mark.parametrize("line", CASES)
def test_bad_input_is_one_line_and_status_2_before_anything_is_written(cli, line):
    status, output, error = cli(*line.split())
    assert CASES[line] in error
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("env_id", "module", "advice"),
    [
        ("Hopper-v5", "mujoco", "rlharness[mujoco]"),
        ("LunarLander-v3", "Box2D", "rlharness[box2d]"),
        ("ALE/Pong-v5", "ale_py", "rlharness[atari]"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(cli, monkeypatch, env_id, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, error = cli(f"env={env_id}")
    assert (status, f'pip install "{advice}"' in error) == (2, True)


def test_a_folder_that_holds_a_run_is_never_overwritten(cli):
    assert cli(*TINY_PG, "run_dir=a b=é")[0] == 0
    before = contents("a b=é")
    status, _, error = cli(*TINY_PG, "run_dir=a b=é", "seed=1")
    assert (status, "already holds a run" in error) == (2, True)
    assert contents("a b=é") == before


def test_a_run_dir_that_is_a_file_is_bad_input(cli):
    Path("file").write_text("mine")
    assert cli(*TINY_PG, "run_dir=file")[0] == 2
    assert Path("file").read_text() == "mine"
