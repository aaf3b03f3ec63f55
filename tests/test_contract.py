"""Every algorithm, with every agent, on every kind of space: it trains, resumes exactly and exports.

An algorithm that replays gets actions that it can handle, and no learned memory. It refuses the rest.

By default a subset runs, in which each agent and each task meets each algorithm. `--full` runs all cells
eagerly, and that subset compiled and with every kind of export.
"""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch

import rlharness
from benchmarks.consumer import Consumer, named
from gym_toys import ACTIONS, Toy
from rlharness.backends.cpu import CPU
from rlharness.core.registry import Registry
from rlharness.runs.folder import RunFolder
from rlharness.serving import Policy
from support import CONTINUOUS, KEEP_ALL, REPLAYING, TOY, crashed, finished, run_of

REGISTRY = Registry()
ALGOS = REGISTRY.names("algo")
AGENTS = [*REGISTRY.names("agent"), "mlp+frames", "cnn+frames", "lstm+frames"]
TASKS = [  # observation, action, mask and info
    ("image", "discrete", "info", ""),
    ("planes", "matrix", None, ""),
    ("camera", "nested", "tuple", "goal"),
    ("float64", "scalar", None, "goal"),
    ("integers", "multi", "obs", ""),
    ("scalar", "binary", "info", ""),
    ("discrete", "integers", None, ""),
    ("multi", "multi", None, ""),
    ("binary", "nested", None, ""),
    ("flags", "binary", None, ""),
    ("nested", "nested", "obs", ""),
]
WITH_IMAGE = TASKS[:3]
SMALL = {"hidden": "[8]", "channels": "[4,4]", "image_features": 8, "memory": 8, "span": 3, "window": 3}
SMALL |= {"layers": 2, "rollout_steps": 8, "minibatch_size": 24, "epochs": 1}
SMALL |= {
    "learning_starts": 20,
    "train_every": 6,
    "batch_size": 5,
    "buffer_size": 40,
    "n_step": 2,
    "target_every": 2,
}
SMALL |= {"dueling": True}
WITH_MEMORY = ("gru", "lstm", "lstm+frames", "transformer", "random")
ALWAYS_COMPILED = [("ppo", "lstm+frames", TASKS[4])]
ALSO_COMPILED = [("pg", "transformer", TASKS[2])]


def covering():
    for shift, algo in enumerate(ALGOS):
        turn = itertools.islice(itertools.cycle(agents_for(algo)), 4 * shift, None)
        for task, agent in zip(TASKS, turn, strict=False):
            yield algo, agent if fits(algo, agent, task) else "auto", task
        for agent in ("cnn", "cnn+frames"):
            yield algo, agent, WITH_IMAGE[shift % 3]


def agents_for(algo):
    return [agent for agent in AGENTS if not (algo in REPLAYING and agent in WITH_MEMORY)]


def fits(algo, agent, task):
    return agent in agents_for(algo) and (task in WITH_IMAGE or not agent.startswith("cnn"))


def adapted(algo, task):
    obs, action, mask, info = task
    if algo in CONTINUOUS:
        return obs, ("scalar", "integers", "pair")[TASKS.index(task) % 3], None, info
    return obs, "discrete" if algo == "dqn" else action, mask, info


def pytest_generate_tests(metafunc):
    if "cell" in metafunc.fixturenames:
        full = metafunc.config.getoption("--full")
        eager, compiled = (
            (itertools.product(ALGOS, AGENTS, TASKS), [*ALSO_COMPILED, *covering()])
            if full
            else (covering(), ())
        )
        cells = [(*cell, False) for cell in eager] + [(*cell, True) for cell in (*ALWAYS_COMPILED, *compiled)]
        cells = [cell for cell in dict.fromkeys(cells) if fits(*cell[:3])]
        ids = [
            f"{algo}-{agent}-{task[0]}-{'compiled' if mode else 'eager'}" for algo, agent, task, mode in cells
        ]
        metafunc.parametrize("cell", cells, ids=ids)


def test_the_subset_pairs_each_algorithm_with_each_agent_and_each_task():
    cells = list(covering())
    assert {cell[:2] for cell in cells} == {(algo, agent) for algo in ALGOS for agent in agents_for(algo)}
    assert {cell[::2] for cell in cells} == set(itertools.product(ALGOS, TASKS))


def small(kind, name):
    options = REGISTRY.find(kind, name).plugin.config.__dataclass_fields__
    return [f"{kind}={name}", *(f"{kind}.{key}={SMALL[key]}" for key in SMALL if key in options)]


def test_trains_resumes_and_exports(cell, request):
    algo, agent, task, compiled = cell
    obs, action, mask, info = adapted(algo, task)
    buffer = ("uniform", "prioritised", "reservoir")[TASKS.index(task) // 2 % 3]
    if compiled and CPU.compile_obstacle():
        pytest.skip("needs a C++ compiler")
    name, _, frames = agent.partition("+")
    run = finished(
        *(*small("algo", algo), *small("agent", name), *["agent.frames=3"] * bool(frames), *KEEP_ALL),
        *[f"algo.buffer={buffer}"] * (algo in REPLAYING),
        *(TOY, f"env.kwargs={{obs:{obs},action:{action},mask:{mask or 'null'}}}", f"env.info=[{info}]"),
        *("env.num_envs=3", "total_steps=90", "eval.episodes=2", f"backend.compile={compiled}", "debug=true"),
    )
    assert {name for name, check in run.result["checks"].items() if check["passed"]} == {
        "restore",
        "onnx",
        "torchscript",
    }

    # Resumed without the debug checks, which must change no bit either.
    copy = rlharness.resume(crashed(run, "copy", first_step := RunFolder(run.dir).saved()[0]), "debug=false")
    assert (copy.result["fingerprint"], copy.result["exact"]) == (run.result["fingerprint"], True)
    assert (copy.dir / "export/policy.onnx").read_bytes() == (run.dir / "export/policy.onnx").read_bytes()
    early, late = (list(rlharness.load(run.dir, it).parameters()) for it in (first_step, "last"))
    assert all(map(torch.equal, early, late)) == (name == "random")

    if request.config.getoption("--full") and (algo, agent, task) in covering() and not compiled:
        for options in (
            {},
            {"stochastic": True, "opset": 15},
            {"part": "critic" if algo != "pg" else "features"},
        ):
            assert len(rlharness.export_run(run, "more", formats="onnx,pt,pt2", **options)) == 3
    play_side_by_side(run, Toy(obs, action, mask), [info] * bool(info), same=name != "random")


@pytest.mark.parametrize("algo", REPLAYING)
def test_what_replay_cannot_handle_is_refused_before_anything_is_written(algo):
    handled = ("scalar", "integers", "pair") if algo in CONTINUOUS else ("discrete",)
    for action in ACTIONS.keys() - handled:
        with pytest.raises(rlharness.InputError, match=f"{algo} needs .* actions, but .* Try algo=.*ppo"):
            run_of(f"algo={algo}", TOY, f"env.kwargs.action={action}")
    for agent in ("gru", "lstm", "transformer", "random"):
        with pytest.raises(rlharness.InputError, match=r"buffer cannot rebuild|Random has no action_critic"):
            run_of(f"algo={algo}", f"agent={agent}", TOY, f"env.kwargs.action={handled[0]}")
    assert not Path("outputs").exists()


def play_side_by_side(run, env, info_keys, same):
    """The environment itself asserts that each action is in its space, and not masked."""
    agent, model = rlharness.load(run.dir), Consumer(run.dir / "export/policy.onnx", env.action_space)
    served = Policy(run.dir)
    env.observation_space.seed(0)
    for episode in range(4):
        obs, info = env.reset(seed=episode)
        agent.reset(info=(given := {key: info[key] for key in info_keys}))
        served.reset(info=info)
        for step in range(6):
            theirs = model.act(obs, step == 0, info.get("action_mask"), given)
            ours = agent.predict(obs, info.get("action_mask"))
            assert env.action_space.contains(ours)
            if same or episode == 0:  # the random agent keeps its generator in the state
                np.testing.assert_equal(served.predict(obs, info.get("action_mask")), theirs)
            for name, leaf in named(ours, "").items() if same else ():
                np.testing.assert_allclose(named(theirs, "")[name], leaf, atol=1e-4)
            obs, *_, info = env.step(theirs)
