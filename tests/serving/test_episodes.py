"""Whole episodes through each way in, beside the agent in this process."""

import json
import subprocess

import gymnasium
import numpy as np
import pytest

from benchmarks.consumer import assembled, named
from gym_toys import Toy
from rlharness.serving import Policy
from support import CLIENTS, ROOT

ENVS = {
    "plain": lambda: gymnasium.make("CartPole-v1"),
    "dict": lambda: Toy("nested", "nested", "info"),
    "recurrent": lambda: gymnasium.make("Pendulum-v1", max_episode_steps=30),
}


def as_json(value):
    return json.dumps(value, default=lambda array: array.tolist())


def play(agent, name, act):
    """`act` gets the inputs by their top-level names, and returns the action."""
    env = ENVS[name]()
    env.observation_space.seed(0)
    for seed in range(3):
        (obs, info), is_first, done = env.reset(seed=seed), True, False
        agent.reset(info=(goal := {key: info[key] for key in agent.task.info_space}))
        while not done:
            given = {"obs": obs} | ({"info": goal, "action_mask": info["action_mask"]} if goal else {})
            theirs, ours = act(given, is_first, env.action_space), agent.predict(obs, info.get("action_mask"))
            for key, leaf in named(ours, "").items():
                np.testing.assert_allclose(named(theirs, "")[key], leaf, atol=1e-6)
            obs, _, *ends, info = env.step(ours)
            is_first, done = False, any(ends)


@pytest.fixture
def triton(server):
    if not (python := CLIENTS / "bin/python").exists():
        pytest.skip("needs the clients that make test installs")
    line = [python, ROOT / "tests/clients/triton_relay.py", f"127.0.0.1:{server.port}"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:

        def infer(*request):
            print(as_json(request), file=relay.stdin, flush=True)
            return json.loads(relay.stdout.readline())

        yield infer


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient(agents, triton, binary):
    state = {"state.hidden": np.zeros((1, 8)), "state.cell": np.zeros((1, 8))}
    for name in ENVS:

        def act(given, is_first, space, name=name):
            leaves = {key[1:]: [leaf] for key, leaf in named(given | {"is_first": is_first}, "").items()}
            outputs = {key: np.array(it) for key, it in triton(name, binary, leaves | state).items()}
            state.update({key[5:]: it for key, it in outputs.items() if key.startswith("next_")})
            return assembled(space, outputs, "actions")

        play(agents[name], name, act)
    refusal = triton("plain", binary, {"obs": [[0, 0, 0, np.nan]]})
    assert (refusal["status"], refusal["error"][:13]) == ("400", "obs holds NaN")


@pytest.mark.parametrize("name", ENVS)
def test_the_plain_endpoint(agents, server, name):
    answer = {}

    def act(given, is_first, space):
        given["state"] = None if is_first else answer.get("state")
        answer.update(server.ask(f"/act/{name}", as_json(given).encode())[1])
        return (
            answer["action"] | {"keys": tuple(answer["action"]["keys"])}
            if name == "dict"
            else answer["action"]
        )

    play(agents[name], name, act)


@pytest.mark.parametrize("name", ENVS)
def test_the_policy_class(agents, folder, name):
    policy = Policy(folder / f"{name}.onnx")

    def act(given, is_first, space):
        if is_first:
            policy.reset(info=given.get("info", {}) | {"unused": "text"})
        action = policy.predict(given["obs"], given.get("action_mask"))
        assert space.contains(action)
        return action

    play(agents[name], name, act)
