from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlharness.config.experiment import ExperimentFile
from rlharness.config.overrides import applied
from support import TINY, TINY_REPLAY, config_of, finished

TEXT = """\
# An experiment
algo:
  name: a2c
  lr: 3e-4
  normalize_reward: no
env: acrobot
seed: 010
total_steps: 1e6
run_dir: 2027_01_02
agent.hidden: [32, 32]
"""
SAME = "algo=a2c algo.lr=0.0003 algo.normalize_reward=false env=acrobot seed=10 total_steps=1000000"
SAME += " run_dir=2027_01_02 agent.hidden=[32,32]"


def printed(cli, text, *overrides):
    Path("my.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    status, out, err = cli("--config", "my.yaml", *overrides, "--cfg", "job")
    assert status == 0, err
    return list(yaml.safe_load_all(out))


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}eval:\n...\n",
        TEXT.replace("3e-4", "'3.0E-4'").replace("1e6", "1_000_000"),
        TEXT.replace("env: acrobot", "defaults:\n  - override /env: Acrobot\n  - _self_"),
        TEXT.replace("  name: a2c\n", "") + "algo.name: a2c",
    ],
)
def test_a_file_says_what_its_command_line_would_however_it_was_saved(cli, text):
    assert printed(cli, text) == [config_of(*SAME.split()).to_plain()]


def test_the_command_line_wins_and_no_option_is_dropped_in_silence(cli):
    arms = printed(cli, TEXT, "-m", "seed=1", "algo=a2c,ppo")
    assert [(it["seed"], it["algo"]["name"], it["algo"]["lr"]) for it in arms] == [
        (1, "a2c", 3e-4),
        (1, "ppo", 3e-4),
    ]
    assert "my.yaml: algo.normalize_reward is not an option of pg" in cli("--config", "my.yaml", "algo=pg")[2]


def test_what_only_goes_with_a_key_is_replaced_along_with_it(cli):
    text = "total_steps: 9\nschedule_steps: 9\nenv: {name: gym, id: Taxi-v4, num_envs: 3}\n"
    text += "logger:\n  tensorboard:"
    assert printed(cli, text)[0]["logger"] == {"tensorboard": {}}
    (config,) = printed(cli, text, "total_steps=99", "env=hopper", "logger=none")
    assert (config["schedule_steps"], config["logger"]) == (None, {})
    assert (config["env"]["id"], config["env"]["num_envs"]) == ("Hopper-v5", 3)


def test_a_file_may_hold_a_sweep(cli):
    text = "sweep:\n  seed: range(2)\n  agent: {hidden: [[8], [8, 8]]}\n"
    runs = [(it["seed"], it["agent"]["hidden"]) for it in printed(cli, text)]
    assert runs == [(0, [8]), (0, [8, 8]), (1, [8]), (1, [8, 8])]
    assert [it["seed"] for it in printed(cli, text, "seed=7")] == [7, 7]


def test_the_config_of_a_run_repeats_it(cli):
    env = (
        "env=Pendulum-v1",
        "env.kwargs.g=9.5",
        "env.wrappers=[{name:RescaleAction,min_action:-1,max_action:1}]",
    )
    others = "algo.buffer=prioritised", "logger.early_stop.score=1e9", "export.formats=[]", "algo.lr=1e-5"
    run = finished(*TINY, *TINY_REPLAY, "algo=sac", *env, *others, "eval.env.kwargs.g=11")
    assert cli("--config", run.dir / "config.yaml", "run_dir=again")[0] == 0
    assert Path("again/config.yaml").read_text() == (run.dir / "config.yaml").read_text()
    assert cli("diff", run.dir, "again")[0] == 0


NAMES = st.from_regex(r"[a-z][a-z_]{0,5}", fullmatch=True)
PLAIN = (
    st.sampled_from(["true", "Null", "inf", "1"])
    | st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
)
PLAIN |= st.text(st.characters(codec="utf-8", exclude_characters="$")).filter(lambda it: it != "???")


@given(
    st.dictionaries(
        NAMES,
        st.recursive(PLAIN, lambda it: st.lists(it) | st.dictionaries(NAMES, it), max_leaves=5),
        max_size=3,
    )
)
def test_any_arguments_of_an_environment_come_through(tmp_path_factory, kwargs):
    (file := tmp_path_factory.getbasetemp() / "any.yaml").write_text(
        yaml.safe_dump({"env": {"kwargs": kwargs}})
    )
    assert applied({}, ExperimentFile(file).beneath([])) == {"env": {"kwargs": kwargs}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("algo: {lrr: 1}", "my.yaml: algo.lrr is not an option of ppo. Did you mean algo.lr?"),
        ("algo:\n  lr: fast", "my.yaml: algo.lr must be a number"),
        ("algo: ppp", "my.yaml: algo=ppp is not known"),
        ("algo: [pg, ppo]", "my.yaml: algo must have one name"),
        ("total steps: 5", "my.yaml: 'total steps' is not an option"),
        ("seed: 1\nseed: 2", "my.yaml, line 2: seed is set twice"),
        ("algo: {lr: 1}\nalgo.lr: 2", "my.yaml: algo.lr is set twice"),
        ("algo:\n\tlr: 1", "Indent with spaces"),
        ("algo=ppo", "my.yaml: it must hold lines such as"),
        ("", "my.yaml: it must hold lines such as"),
        ("# café".encode("cp1252"), "my.yaml is not text in UTF-8"),
        ("seed: !!python/object/apply:os.getpid []", "my.yaml, line 1: could not determine a constructor"),
        ("run_dir: ${oc.env:HOME}", "calls a resolver"),
        ("seed: !!int [1]", "my.yaml, line 1: expected a scalar"),
        ("a: &a [*a]", "more than 100,000 values"),
        ("sweep: {seed: []}", "my.yaml: sweep.seed has no values"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(cli, text, message):
    Path("my.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    status, _, err = cli("--config", "my.yaml")
    assert (status, message in err, Path("outputs").exists()) == (2, True, False), err


def test_a_mistake_on_the_command_line_is_not_laid_to_the_file(cli):
    Path("my.yaml").write_text(TEXT)
    assert cli("--config", "my.yaml", "algo.lrr=1")[2].startswith("error: algo.lrr is not")
