import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import rlharness
from rlharness import InputError
from rlharness.config.compose import compose
from rlharness.core.registry import Registry
from support import TINY_PG, command, edit

HEADER = """
import dataclasses, pathlib, rlharness
from rlharness.algorithms.pg import PG, PGConfig
"""
OFFER = """
@rlharness.hookimpl
def rlharness_algorithms():
    return [rlharness.Plugin({})]
"""
MINE = OFFER.format("'mine', PGConfig, PG")
CONFIGS = """
@rlharness.hookimpl
def rlharness_configs():
    return [pathlib.Path(__file__).with_suffix("")]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a module, and the metadata that pip would write, on the import path. Returns the module's file."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")

    def install(name, code, yaml=None):
        (info := site / f"{name}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[rlharness]\nplugin = {name}\n")
        (site / f"{name}.py").write_text(HEADER + code + CONFIGS * bool(yaml))
        for file, text in (yaml or {}).items():
            (site / name / file).parent.mkdir(parents=True, exist_ok=True)
            (site / name / file).write_text(text)
        monkeypatch.syspath_prepend(site)
        return site / f"{name}.py"

    yield install
    for file in site.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_builtins_come_through_the_entry_point():
    assert Registry().find("algo", "ppo").package == "rlharness"


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def f(:", "SyntaxError"),
        (
            "RLHARNESS_API = 2" + MINE,
            "written for version 2 of the plugin API, and this rlharness has version 1",
        ),
        ("", "no function that is marked with @rlharness.hookimpl"),
        (MINE.replace("algorithms", "algos"), "rlharness_algos"),
        (MINE.replace("[", "(").replace("]", ")"), "must return a list"),
        (
            OFFER.replace("algorithms", "loggers").format(
                "'a', rlharness.LoggerConfig, type('A', (rlharness.Logger,), {'on_metric': 0})"
            ),
            "on_metric of a is no event. Did you mean on_metrics",
        ),
        (MINE + CONFIGS, "are not a folder"),
        (OFFER.format("'a b', PGConfig, PG"), "cannot be a plugin's name"),
        (OFFER.format("'mine', PGConfig, dict"), "must inherit from rlharness.Algorithm"),
        (OFFER.format("'mine', PGConfig, rlharness.Algorithm"), "must define head, learn, plan"),
        (OFFER.format("'mine', dict, PG"), "must be a dataclass"),
        (
            OFFER.format("'mine', dataclasses.make_dataclass('C', [('lr', float)]), PG"),
            "lr of mine needs a default",
        ),
        (OFFER.format("'mine', dataclasses.make_dataclass('C', [('lr', int, 'x')]), PG"), "fit their types"),
    ],
)
def test_a_package_that_fails_to_load_is_named_and_loses_only_its_own_plugins(install, code, why):
    install("wreck", code)
    install("sound", OFFER.format("'other', PGConfig, PG"))
    assert compose(["algo=other"], Registry()).algo.entry.package == "sound"
    with pytest.raises(InputError, match=f"wreck failed to load: .*{why}"):
        compose(["algo=mine"], Registry())


@pytest.mark.parametrize(
    ("choice", "other", "yaml", "both"),
    [
        ("algo=mine", MINE, None, "first and second"),
        ("algo=pg", OFFER.format("'pg', PGConfig, PG"), None, "rlharness and second"),
        ("algo=mine", "", {"algo/mine.yaml": "defaults: [pg]"}, "first and second"),
        ("env=hopper", "", {"env/hopper.yaml": "defaults: [gym]"}, "rlharness and second"),
        ("preset=pg_cartpole", "", {"preset/pg_cartpole.yaml": "{}"}, "rlharness and second"),
    ],
)
def test_two_offers_of_one_name_are_an_error_that_names_both(install, choice, other, yaml, both):
    install("first", MINE)
    install("second", other, yaml)
    with pytest.raises(InputError, match=f"{choice} is offered by {both}"):
        compose([choice], Registry())
    assert compose(["algo=ppo"], Registry()).algo.name == "ppo"


def test_a_package_ships_yaml_and_presets_which_apply_only_to_runs_that_use_it(install):
    preset = "# @package _global_\nalgo:\n  lr: 0.5\n"
    yaml = {"env/heavy.yaml": "defaults: [gym]\nid: Pendulum-v1\nkwargs: {g: 20}\n"}
    install(
        "extra",
        MINE,
        yaml | {f"preset/{it}.yaml": preset for it in ("mine_cartpole", "pg_heavy", "pg_acrobot")},
    )

    def rate(*overrides):
        return compose(overrides, Registry()).algo.options.lr

    assert rate("algo=mine") == rate("algo=pg", "env=heavy") == rate("algo=pg", "preset=pg_acrobot") == 0.5
    assert rate("algo=pg", "env=acrobot") == rate("algo=pg", "preset=none")


def test_a_plugin_that_is_not_used_changes_no_bit_and_no_output(install):
    before = command(*TINY_PG, "env=CartPole-v1", "export.formats=[]", "--json")
    meddling = """
import os, random, gymnasium, numpy, torch
print("hello")
torch.manual_seed(1), numpy.random.seed(1), random.seed(1)
torch.set_default_dtype(torch.float64), torch.set_grad_enabled(False), torch.set_num_threads(3)
os.environ["MKL_CBWR"] = "COMPATIBLE"
gymnasium.register("CartPole-v1", "gymnasium.envs.classic_control:AcrobotEnv", max_episode_steps=9)
"""
    install("meddler", meddling + MINE)
    after = command(*TINY_PG, "env=CartPole-v1", "export.formats=[]", "--json")
    assert "hello" in after.stderr
    assert json.loads(after.stdout)["fingerprint"] == json.loads(before.stdout)["fingerprint"]


def test_the_switch_imports_no_outside_plugin(install, monkeypatch):
    install("eager", "open('imported', 'w').close()" + MINE)
    done = command("algo=mine", "--no-plugins")
    assert (done.returncode, "switched off" in done.stderr) == (2, True)
    monkeypatch.setenv("RLHARNESS_NO_PLUGINS", "1")
    with pytest.raises(InputError, match="switched off"):
        compose(["plugins=eager"], Registry())
    assert not Path("imported").exists()


@pytest.mark.parametrize("verb", [rlharness.resume, rlharness.verify, rlharness.load, rlharness.export_run])
def test_a_run_without_its_plugin_says_what_to_install(install, verb):
    file = install("gone", MINE)
    run = rlharness.train(*TINY_PG, "algo=mine", "export.formats=[]")
    (run.dir / "result.json").unlink()
    shutil.rmtree(file.with_name("gone-1.2.dist-info"))
    with pytest.raises(
        InputError, match=r"needs algo=mine, from the package gone 1.2: pip install gone==1.2"
    ):
        verb(run)


def test_a_module_is_a_plugin_and_the_manifest_has_its_digest():
    (file := Path("loose.py")).write_text(HEADER + MINE)
    assert command(*TINY_PG, "plugins=loose", "algo=mine", "run_dir=run", "export.formats=[]").returncode == 0
    manifest = json.loads(Path("run/manifest.json").read_text())
    assert manifest["source"]["loose"] == hashlib.sha256(file.read_bytes()).hexdigest()

    edit(file, "import dataclasses", "import abc, dataclasses")
    done = command("resume", "run", "total_steps=400")
    assert re.search("marked inexact, as .*loose", done.stderr)

    file.rename("run/loose.py").write_text("open('imported', 'w').close()" + HEADER + MINE)
    done = command("verify", "run", PYTHONPATH="run")
    assert "from the module loose, which must be on the import path" in done.stderr
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("missing", "must be installed, in the working directory, or on PYTHONPATH"),
        ("antigravity", "a module of Python's own"),
        ("pip.__main__", "not the name of a module"),
        ("../mine.py", "not the name of a module"),
        ("numpy", "no function that is marked"),
    ],
)
def test_a_module_that_is_no_plugin_is_bad_input(name, why):
    with pytest.raises(InputError, match=why):
        compose([f"plugins={name}"], Registry())


def test_the_yaml_of_a_package_that_is_not_used_changes_no_config(install):
    overrides = "algo=a2c", "env=mountaincar", "debug=true"
    before = compose(overrides, Registry()).to_plain()
    agent = OFFER.replace("algorithms", "agents").format("'a2c', NetworkConfig, MLP")
    imports = "from rlharness.agents.feedforward import MLP, NetworkConfig"
    install("idle", imports + agent, {"preset/a2c_mountaincar.yaml": "# @package _global_\nseed: 5\n"})
    install("odd", "", {"debug/default.yaml": "{}"})
    assert "its configs hold debug/" in Registry().broken["odd"]
    assert "a2c" in Registry().names("agent")
    assert compose(overrides, Registry()).to_plain() == before
