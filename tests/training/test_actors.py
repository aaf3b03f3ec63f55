import copy
import os
import re
import signal
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch

import rlharness
from rlharness import InputError, RunError
from rlharness.algorithms.a2c import A2C
from rlharness.runs.folder import RunFolder
from rlharness.training.run import start
from support import (
    KEEP_ALL,
    TINY,
    TINY_PG,
    TINY_PPO,
    TINY_REPLAY,
    TOY,
    config_of,
    crashed,
    edit,
    finished,
    trainer_of,
)

NO_FILES = "export.formats=[]"
PROCESSES = ("deploy=processes", "deploy.workers=2")
JOBS = {
    "pg": (*TINY_PG, "agent=gru"),
    "ppo": (*TINY_PPO, TOY, "env.kwargs={obs:nested,mask:info,fault:globals}", "env.num_envs=7"),
    "a2c": (
        *TINY,
        "algo=a2c",
        "env=pendulum",
        "actor.envs=own",
        "backend.threads=2",
        "agent.hidden=[256,256]",
    ),
    "impala": (*TINY, "algo=impala", "algo.lag=2", "agent=lstm", "debug=true"),
    "dqn": (*TINY, *TINY_REPLAY, "algo=dqn", "actor.epsilon=[0,0.1,0.5,1]", "actor.greedy=true"),
    "sac": (*TINY, *TINY_REPLAY, "algo=sac", "env=Pendulum-v1", "env.workers=1"),
}


def after_iterations(*overrides):
    with closing(trainer_of(*overrides)) as trainer, trainer.backend.activated():
        return [trainer.iterate() for _ in range(4)], trainer.fingerprints()


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_where_actors_run_changes_no_bit(job):
    local = after_iterations(*job, "actors=4")
    for workers in (1, 2, 4):
        assert after_iterations(*job, "actors=4", "deploy=processes", f"deploy.workers={workers}") == local


def test_plain_pytorch_reaches_the_workers_with_its_attributes():
    class Cooling(A2C):
        def schedule(self, progress):
            self.heat, self.seen = [1 + 50 * progress], {progress}
            self.tilt = torch.distributions.Normal(torch.tensor([9 * progress, 0]), 1)  # which is not saved
            self.config = replace(self.config, initial_std=1 + 9 * progress)

        def explore(self, params, noise):
            tilted = (params + self.tilt.mean) * self.heat[0] * self.config.initial_std
            return super().explore(tilted, noise)

    def fingerprint(*overrides):
        return rlharness.train(*TINY, NO_FILES, "actors=2", *overrides, algo=Cooling).result["fingerprint"]

    assert fingerprint() == fingerprint(*PROCESSES)


@pytest.mark.parametrize("kept", ["count", "total"])
def test_an_algorithm_that_changes_while_it_acts_is_refused_in_a_worker(kept):
    class Counting(A2C):
        count = 0

        def explore(self, params, noise):
            if kept == "count":
                self.count += 1
            else:
                self.baseline.scale_reward.running.add_(1)
            return super().explore(params, noise)

    with pytest.raises(RunError, match=r"Counting changes (count|baseline.*running) while it acts"):
        rlharness.train(*TINY, "deploy=processes", algo=Counting)


def test_actors_split_a_pool_or_each_have_their_own_and_share_no_stream():
    for envs, rows in [("split", 5), ("own", 10)]:
        (rollout,) = trainer_of(*TINY_PPO, "actors=2", "env.num_envs=5", f"actor.envs={envs}").collect()
        assert len(rollout["obs"][0].unique(dim=0)) == rollout["valid"].shape[1] == rows
    assert config_of("algo=sac", "env=pendulum", "actors=20").env.options.num_envs == 20


def test_each_actor_explores_as_it_is_told():
    job = (
        "actors=3",
        "env.num_envs=3",
        "algo.rollout_steps=400",
        "actor.greedy=true",
        "actor.epsilon=[0,0.5,1]",
    )
    (rollout,) = trainer_of(*TINY, "algo=dqn", *job).collect()
    strays = (rollout["env_action"] != rollout["params"].argmax(-1)).float().mean(0)
    assert strays.tolist() == pytest.approx([0, 0.25, 0.5], abs=0.07)


def test_whole_episodes_of_several_actors_count_once():
    trainer = trainer_of(*TINY_PG, "actors=4")
    line = trainer.iterate()
    assert (line["episodes"], line["step"]) == (4, 4 * line["episode_length"])


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_a_rollout_is_learned_from_after_its_lag(lag):
    trainer = trainer_of(*TINY, "algo=impala", f"algo.lag={lag}", "agent.normalize_obs=false")
    learner, agents, ages = trainer.learners[0], [], []
    update = learner.update

    def watched(rollout, iteration):
        agents.append(copy.deepcopy(learner.algorithm.agent))
        errors = [(agent.unroll(rollout) - rollout["params"]).abs().max().item() for agent in agents]
        ages.append(iteration - errors.index(min(errors)))
        return update(rollout, iteration)

    learner.update = watched
    for _ in range(6):
        trainer.iterate()
    assert ages == [min(iteration, lag) for iteration in range(6)]


@pytest.mark.parametrize("algo", ["ppo", "impala"])
def test_a_run_whose_actor_is_killed_resumes_exactly_elsewhere(algo):
    job = (*TINY, f"algo={algo}", "algo.rollout_steps=8", "env=CartPole-v1", "actors=4", NO_FILES)
    others = psutil.Process().children()

    def kill_one(line):
        if line["iteration"] == 3:
            os.kill(max(it.pid for it in psutil.Process().children() if it not in others), signal.SIGKILL)

    broken = start(config_of(*job, *PROCESSES, "checkpoint.every=64"), [], kill_one)
    assert re.search(
        r"the worker of actors \d to \d .* killed by signal 9. `rlharness resume`", broken.result["error"]
    )
    assert psutil.Process().children() == others
    unbroken = finished(*job).result
    for name, where in [
        ("same", ()),
        ("local", ("deploy=local",)),
        ("more", ("deploy.workers=3", "deploy=processes")),
    ]:
        result = rlharness.resume(crashed(broken, name, 64), *where).result
        assert (result["fingerprint"], result["exact"]) == (unbroken["fingerprint"], True)
    assert rlharness.verify("same")["same"]
    assert rlharness.verify("local", overrides=PROCESSES)["same"]


def test_a_worker_with_other_versions_is_reported_before_training(monkeypatch):
    here = os.getpid()
    monkeypatch.setattr("platform.python_version", lambda: "3.1" if os.getpid() == here else "3.2")
    with pytest.raises(
        InputError, match=r"actor 0 would give other bits .* versions.python is 3.2 there and 3.1 here"
    ):
        finished(*TINY_PPO, "actors=2", *PROCESSES)
    assert not Path("outputs").exists()


def test_a_stored_address_is_never_contacted_unasked():
    run = finished(*TINY_PPO, *KEEP_ALL, NO_FILES)
    copy = crashed(run, "copy", RunFolder(run.dir).saved()[0])
    edit(copy / "config.yaml", "name: local", "name: ray\n  address: cluster.invalid:6379")
    with pytest.raises(InputError, match=r"give it again, as in deploy.address=cluster.invalid:6379"):
        rlharness.resume(copy, "deploy.workers=1")
    assert rlharness.verify(copy, steps=1)["same"]
    assert rlharness.resume(copy, "deploy=local").result["fingerprint"] == run.result["fingerprint"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (("actors=0",), "actors must be at least 1"),
        (("actors=4", "env.num_envs=2"), "actor.envs=own"),
        (("actors=4", "actor.epsilon=[0,1]"), "actor.epsilon has 2 values"),
        (("algo=MAPPO",), "Use algo=ppo env.global_state=true"),
        (("deploy=proceses",), "Did you mean deploy=processes"),
        (("deploy.address=auto",), "not an option of local, but of deploy=ray"),
    ],
)
def test_bad_input(overrides, message):
    with pytest.raises(InputError, match=message):
        config_of(*overrides)


@pytest.mark.parametrize("deploy", ["local", "processes"])
def test_from_python_actors_are_reset_moved_and_given_weights(deploy):
    with rlharness.build(
        *TINY_PPO, "env=pendulum", "actors=2", "env.num_envs=3", f"deploy={deploy}"
    ) as parts:
        actors, agent = parts.actors, parts.agent

        def is_current(rollout):
            return torch.allclose(agent.replay(rollout), rollout["params"], atol=1e-6)

        assert [actor.rows for actor in actors] == [range(1), range(1, 3)]
        assert "policy_loss" in parts.learner.update(parts.collect())
        rollout = parts.collect()
        assert is_current(rollout)
        actors.push_weights()
        parts.learner.update(rollout)
        rollout = parts.collect()
        assert not is_current(rollout)
        assert not rollout["is_first"].any()
        actors.push_weights()
        actors.reset({"greedy": [True, False, True]})
        rollout = parts.collect()
        assert is_current(rollout)
        assert rollout["is_first"][0].all()
        assert (rollout["action"] == rollout["params"]).all(0)[:, 0].tolist() == [True, False, True]

        with pytest.raises(InputError, match="the new environment needs the observation_space"):
            actors.set_env("env=cartpole")
        actors.set_env("env.max_episode_steps=5")
        assert parts.collect()["truncated"][4].all()
        actors.set_env("env=Pendulum-v1", "env.max_episode_steps=7")
        rollout = parts.collect()
        assert rollout["truncated"][6].all()
        actors.set_env()
        assert not torch.equal(parts.collect()["obs"][0], rollout["obs"][0])
        assert (len(actors), parts.learner.steps, parts.steps) == (2, 96, 336)
