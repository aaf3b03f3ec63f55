import hydra
import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks import TASKS
from rlharness import InputError
from rlharness.config.library import CONF
from rlharness.config.overrides import expand
from rlharness.config.schema import parse_config
from rlharness.config.settle import settle
from support import config_of, finished, registry_with_toys


def test_what_people_really_type():
    config = config_of(
        "algo=PPO", "env=CartPole-v1", "total_steps=1e5", "eval.every=100_000", "agent.hidden=32,16"
    )
    assert (config.algo.name, config.env.name, config.env.options.id) == ("ppo", "gym", "CartPole-v1")
    assert (config.run.total_steps, config.run.eval.every, config.agent.options.hidden) == (
        100_000,
        100_000,
        (32, 16),
    )
    assert config_of("+algo=pg", "+algo.lr=1e-3").algo.options.lr == 0.001


@pytest.mark.parametrize(
    "path", ["my runs/é=1", "2027_01_02", "12e345", "a,b", "x(1)#~", "[a]", "it's", "C:\\runs\\", "true"]
)
def test_a_folder_name_stays_as_typed(path):
    assert config_of(f"run_dir={path}").run.run_dir == path


@given(st.text(min_size=1, max_size=12).filter(lambda text: text[0] not in "'\""))
def test_any_folder_name_is_kept_or_refused(path):
    try:
        assert config_of(f"run_dir=runs/{path}", "preset=none").run.run_dir == f"runs/{path}"
    except InputError:
        assert "${" in path


def test_keyword_arguments_keep_their_types():
    config = config_of(
        "env=gym", "env.id=A-v0", "env.kwargs.g=1e1", "env.kwargs.wet=false", "env.kwargs.map=4x4"
    )
    assert config.env.options.kwargs == {"g": 10.0, "wet": False, "map": "4x4"}


@pytest.mark.parametrize("preset", sorted(file.stem for file in CONF.glob("preset/*.yaml")))
def test_each_preset_is_chosen_by_its_name_and_overrides_win(preset):
    algo, env = preset.split("_", 1)
    job = (f"algo={algo}", f"env={env}")
    assert config_of(*job) == config_of(*job, f"preset={preset}") != config_of(*job, "preset=none")
    assert config_of(*job, "total_steps=7").run.total_steps == 7


def test_a_preset_serves_an_agent_that_lacks_its_options():
    assert finished("env=pendulum", "agent=linear", "total_steps=1").result["steps"] == 32 * 32


def test_eval_env_departs_from_env_or_replaces_it():
    config = config_of("env=pendulum", "env.max_episode_steps=9", "eval.env.gravity=2")
    assert (config.env.options.gravity, config.eval_env.options.gravity) == (10, 2)
    assert config.eval_env.options.max_episode_steps == 9
    assert config_of("env=pendulum", "eval.env=Pendulum-v1").eval_env.options.id == "Pendulum-v1"


def test_the_stored_form_reads_back_as_the_same_config():
    config, _ = settle(
        config_of("env=pendulum", "eval.env=Pendulum-v1", "eval.env.kwargs.g=9", "algo.lr=1e-5")
    )
    assert parse_config(yaml.safe_load(config.to_yaml()), registry_with_toys()) == config


def test_a_users_folder_adds_groups_and_primary_configs(tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env/moon.yaml").write_text("defaults: [pendulum]\ngravity: 1.6\n")
    (tmp_path / "mine.yaml").write_text(
        "defaults:\n- config\n- override algo: pg\n- _self_\nalgo: {lr: 3e-4}\n"
    )
    assert config_of("env=moon", config_dir=tmp_path).env.options.gravity == 1.6
    config = config_of("env=moon", config_dir=tmp_path, config_name="mine")
    assert (config.algo.name, config.algo.options.lr, config.env.name) == ("pg", 3e-4, "pendulum")


def test_keys_may_refer_to_keys_but_not_to_the_environment():
    assert config_of("seed=3", "run_dir=runs/${algo.name}-${seed}").run.run_dir == "runs/ppo-3"
    with pytest.raises(InputError, match="run_dir calls a resolver"):
        config_of("run_dir=${oc.env:HOME}")


def test_the_callers_own_hydra_is_left_as_it_was(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        config_of("algo=pg")
        assert hydra.compose("theirs").answer == 42
    assert "algo" not in ConfigStore.instance().repo


def test_a_sweep_is_every_combination():
    runs = expand(["algo=pg,ppo", "seed=range(2)", "agent.hidden=[4,4]"])
    assert runs == [
        [f"algo={algo}", f"seed={seed}", "agent.hidden=[4,4]"] for algo in ("pg", "ppo") for seed in (0, 1)
    ]


@pytest.mark.parametrize(
    "typed",
    [
        "algo.buffer=Prioritised algo.buffer.alpha=0.7",
        "algo.buffer.alpha=0.7 algo.buffer=prioritised",
        "algo.buffer={name:prioritised,alpha:0.7}",
    ],
)
def test_a_buffer_is_chosen_by_name_and_has_options(typed):
    buffer = config_of("algo=dqn", *typed.split()).algo.options.buffer
    assert (buffer.name, buffer.options.alpha, buffer.options.beta) == ("prioritised", 0.7, 0.4)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("algo.buffer=prioritized", "Did you mean algo.buffer=prioritised"),
        ("algo.buffer.alpha=1", "not an option of uniform, but of algo.buffer=prioritised"),
        ("buffer=reservoir", "Did you mean algo.buffer"),
        ("algo.gradient_steps=4", "See algo.train_every: Steps for each gradient step"),
        ("algo.hold_noise=33", "must be at most algo.rollout_steps"),
        ("agent.activation=rleu", "Did you mean agent.activation=relu"),
    ],
)
def test_a_mistake_in_the_buffer_is_named(typed, words):
    with pytest.raises(InputError, match=words):
        config_of("algo=dqn", typed)


def test_the_algorithm_fills_in_the_network_unless_the_user_has():
    agent = config_of("algo=sac", "preset=none", "agent.activation=elu").to_plain()["agent"]
    assert (agent["hidden"], agent["activation"]) == ([256, 256], "elu")


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_each_scored_task_has_a_preset_that_its_gymnasium_id_shares(task):
    named, bare = (config_of(*task.overrides, *more).to_plain()["algo"] for more in ((), ["preset=none"]))
    assert named != bare
    if task.name not in ("ppo-cartpole_blind", "ppo-acrobot"):  # one has no id, and one a shorter preset
        assert config_of(f"algo={task.algo}", f"env={task.id}").to_plain()["algo"] == named


@pytest.mark.parametrize("written", ["prioritised", "{name: prioritised, beta: 0.4}"])
def test_a_buffer_from_a_preset_can_be_given_options_or_replaced(written, tmp_path):
    (tmp_path / "preset").mkdir()
    (tmp_path / "preset/mine.yaml").write_text(f"# @package _global_\nalgo:\n  buffer: {written}\n")
    tuned, replaced = (
        config_of("algo=dqn", "preset=mine", it, config_dir=tmp_path).algo.options.buffer
        for it in ("algo.buffer.alpha=0.3", "algo.buffer=uniform")
    )
    assert (tuned.name, tuned.options.alpha, replaced.name) == ("prioritised", 0.3, "uniform")


def test_a_preset_without_its_header_is_told_so(tmp_path):
    (tmp_path / "preset").mkdir()
    (tmp_path / "preset/mine.yaml").write_text("seed: 1\n")
    with pytest.raises(InputError, match="@package _global_"):
        config_of("preset=mine", config_dir=tmp_path)
