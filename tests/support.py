"""Short ways for tests to build and run things, with the toy plugins registered."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import toys
from rlharness.config.compose import compose
from rlharness.config.settle import settle
from rlharness.core.registry import Registry
from rlharness.interactive.parts import Parts
from rlharness.runs.folder import RunFolder
from rlharness.training.assembly import build_trainer
from rlharness.training.components import build_backend, build_deployment
from rlharness.training.run import start

ROOT = Path(__file__).parents[1]
CLIENTS = ROOT / ".venv-clients"
TINY = ("preset=none", "total_steps=200", "env.num_envs=4", "agent.hidden=[8]", "eval.episodes=3")
TINY_PPO = (*TINY, "algo=ppo", "algo.rollout_steps=16", "algo.minibatch_size=32", "algo.epochs=2")
TINY_PG = (*TINY, "algo=pg")
TINY_REPLAY = ("algo.rollout_steps=8", "algo.learning_starts=40", "algo.train_every=8", "algo.batch_size=8")
TINY_REPLAY += ("algo.buffer_size=70",)
REPLAYING, CONTINUOUS = ("dqn", "ddpg", "td3", "sac"), ("ddpg", "td3", "sac")
KEEP_ALL = ("checkpoint.every=1", "checkpoint.keep=100")
TOY = "env=gym_toys:Toy-v0"


@functools.cache
def registry_with_toys():
    registry = Registry()
    registry.add(toys, "toys", "0")
    return registry


def config_of(*overrides, **flags):
    return compose(overrides, registry_with_toys(), **flags)


def trainer_of(*overrides):
    config, _ = settle(config_of(*overrides))
    return build_trainer(config, build_backend(config), build_deployment(config))


def parts_of(*overrides, info=None):
    return Parts(config_of(*overrides), info or {})


def run_of(*overrides):
    return start(config_of(*overrides), overrides)


def finished(*overrides):
    run = run_of(*overrides)
    assert run.result["status"] == "finished", run.result["error"]
    return run


def command(*arguments, python=sys.executable, **environment):
    """`python -m rlharness` in a process of its own."""
    line = [python, "-m", "rlharness", *map(str, arguments)]
    if "PYTHONPATH" in environment and "PYTHONPATH" in os.environ:
        environment["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def crashed(run, name, step):
    """A copy of a run as a kill could have left it: with logs that reach past the checkpoint at `step`."""
    folder = RunFolder(
        shutil.copytree(run.dir, Path(name), ignore=shutil.ignore_patterns("export", "result.json"))
    )
    for later in folder.saved():
        if later > step:
            folder.checkpoint(later).unlink()
    folder.metrics.write_bytes(folder.metrics.read_bytes()[:-9])
    return folder.path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)
