import copy
import functools
import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
import torch
from torch import nn

import rlharness
import toys
from gym_toys import Hooked, Toy
from rlharness import InputError
from support import KEEP_ALL, TINY_PPO, crashed

JOB = [it for it in TINY_PPO if not it.startswith("agent.")]


class Noisy(nn.Module):
    def __init__(self, space):
        super().__init__()
        layers = nn.Conv2d(space.shape[0], 2, 3), nn.BatchNorm2d(2), nn.Dropout(0.2), nn.Flatten()
        self.layers = nn.Sequential(*layers)

    def forward(self, image):
        return self.layers(image)


def test_own_classes_train_twice_resume_and_verify(cli):
    own = {"env": Toy, "agent": Noisy}
    job = (*JOB, *KEEP_ALL, "env.kwargs.obs=image", "env.max_episode_steps=9", "agent.frames=2")
    run, again = rlharness.train(*job, **own), rlharness.train(*job, "env.workers=2", "debug=true", **own)
    resumed = rlharness.resume(crashed(run, "copy", 64), **own)
    assert run.result["fingerprint"] == again.result["fingerprint"] == resumed.result["fingerprint"]
    assert (resumed.result["exact"], rlharness.verify(run.dir, **own)["same"]) == (True, True)
    assert rlharness.evaluate(run.dir, **own)["mean"] == run.result["eval"]["mean"]
    assert rlharness.load(run.dir, agent=Noisy).predict(Toy("image").reset(seed=0)[0]) in Toy().action_space
    status, _, error = cli("verify", run.dir)
    assert (status, "as env=MyClass" in error) == (2, True)


def test_a_module_that_is_given_built_keeps_its_weights_and_is_left_untouched(caplog):
    network = nn.Sequential(nn.Linear(4, 8), nn.Tanh())
    start = network[0].weight.clone()
    assert (
        rlharness.build(agent=network).agent.get_weights()["encoder.network.0.weight"]
        == start.detach().numpy()
    ).all()
    run = rlharness.train(*JOB, agent=network)
    assert torch.equal(network[0].weight, start)
    assert rlharness.verify(run, agent=nn.Sequential(nn.Linear(4, 8), nn.Tanh()))["same"]
    assert "warning" not in caplog.text

    other = nn.Sequential(nn.Linear(4, 8), nn.ReLU())
    rlharness.load(run, agent=other)
    assert "was not trained with this network" in caplog.text
    assert not rlharness.resume(run, "total_steps=300", agent=other).result["exact"]


class Counting(nn.Linear):
    compiles, extra = True, 0

    def __init__(self):
        super().__init__(4, 4)
        self.register_buffer("gain", torch.ones(()), persistent=False)

    def forward(self, obs):
        return self.gain * super().forward(obs)

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


def test_extra_state_is_saved_and_predict_sees_every_buffer():
    ours, theirs = (rlharness.build(agent=Counting).agent.eval() for _ in range(2))
    theirs.module.encoder.network.extra = 7
    theirs.save("saved")
    ours.restore("saved")
    assert ours.module.encoder.network.extra == 7
    assert ours.probabilities([1, 1, 1, 1])[0] != 0.5
    frozen = copy.deepcopy(ours)
    ours.module.encoder.network.gain.zero_()
    assert ours.probabilities([1, 1, 1, 1])[0] == 0.5 != frozen.probabilities([1, 1, 1, 1])[0]


def test_padding_leaves_the_statistics_of_batch_norm_alone():
    norm = nn.BatchNorm1d(4, momentum=1)
    job = ("algo=pg", "preset=none", "agent.normalize_obs=false")
    with rlharness.build(*job, agent=norm) as parts:
        rollout = parts.collect()
        parts.agent.replay(rollout)
        replayed = parts.agent.get_weights()
    trained = rlharness.load(rlharness.train(*job, "total_steps=1", agent=norm), agent=norm).get_weights()
    for weights in (replayed, trained):
        expected = rollout["obs"][rollout["valid"]].var(0).tolist()
        assert weights["encoder.network.running_var"] == pytest.approx(expected, rel=0.05)


def test_wrappers_that_a_function_applies_are_named_and_progress_can_be_shown(capsys):
    def make():
        return gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), -1, 1)

    run = rlharness.train(*JOB, env=make, progress=True)
    assert b'[{"name":"RescaleAction"}]' in (run.dir / "export/policy.onnx").read_bytes()
    assert "step 256 of 200" in capsys.readouterr().err


def test_plugin_classes_and_factories_serve_too():
    assert rlharness.train(
        "total_steps=1", "algo.lr=0.1", env=toys.Recall, agent=toys.Recurrent, algo=toys.Skilled
    )
    limited = rlharness.train(
        "algo=pg", "total_steps=1", env=functools.partial(gymnasium.make, "CartPole-v1")
    )
    assert json.loads((limited.dir / "task.json").read_text())["policies"][0]["time_limit"] == 500


class Stepless(gymnasium.Env):
    observation_space = Hooked.observation_space


class OldReset(Hooked):
    def reset(self, *, seed=None, options=None):
        return [0.0]


class Seedless(Hooked):
    def reset(self):
        return [0.0], {}


class Listed(nn.Identity):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(4, 4)]


class Shapeless(toys.TensorEnvironment):
    start = advance = None


class Headless(toys.Skilled):
    head = staticmethod(lambda config, task: type("Half", (rlharness.Head,), {"forward": None})())


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"env": Stepless}, "Stepless must define action_space and reset and step"),
        ({"env": Shapeless}, "Shapeless must define observation_space"),
        ({"env": dict}, "must be a gymnasium.Env, not a dict"),
        ({"env": Hooked()}, "takes a class, or a function"),
        ({"env": "cartpole"}, 'write "env=cartpole"'),
        ({"seed": 1}, 'as in "seed=1"'),
        ({"algo": nn.Linear}, "Linear must inherit from rlharness.Algorithm"),
        ({"algo": Headless}, "head of algo=own is incomplete.*sample"),
        ({"agent": rlharness.Agent}, "Agent must define critic, respond"),
        ({"agent": nn.Module}, "Module must define forward"),
        ({"agent": nn.Linear}, "Linear could not be made. It is called with the observation space"),
        ({"agent": nn.Linear(3, 2)}, r"Linear fails on a batch of 3 from Box\(-inf, inf, \(4,\)"),
        ({"agent": nn.Softmax(0)}, "other features alone than in a batch"),
        ({"agent": Listed}, "the layers in layers of Listed would not be trained"),
        ({"env": Seedless}, r"Seedless must define reset\(self, \*, seed=None"),
        ({"env": lambda one=Hooked(): one}, "the same environment twice"),  # noqa: B008
        ({"agent": nn.GRU(4, 2)}, r"GRU must return \[batch, features\], but gave a tuple"),
    ],
)
def test_what_a_class_lacks_is_named_before_anything_is_written(own, cause):
    with pytest.raises(InputError, match=cause):
        rlharness.train(**own)
    assert not Path("outputs").exists()


def test_a_reset_in_the_style_of_gym_is_named():
    with pytest.raises(rlharness.RunError, match="in OldReset, reset must return obs and an info dict"):
        rlharness.train(env=OldReset)


APP = """
import gymnasium, hydra, rlharness, torch
from hydra.core.hydra_config import HydraConfig

class Slow(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))

class Net(torch.nn.Linear):
    def __init__(self, space):
        super().__init__(space.shape[0], 4)

@hydra.main(config_path=None, version_base=None)
def main(config):
    own = dict(env=Slow, agent=Net)
    if config.first:
        job = "total_steps=1", "algo.rollout_steps=8"
        runs = [rlharness.train(*job, f"run_dir={name}", **own) for name in "ab"]
        assert runs[0].result["fingerprint"] == runs[1].result["fingerprint"]
    else:
        assert rlharness.resume("a", "total_steps=100", **own).result["exact"]
        assert rlharness.verify("a", **own)["same"]
    assert HydraConfig.get().job.name == "app" and hydra.compose(overrides=["+mine=1"]).mine == 1

main()
"""


def test_a_script_inside_its_own_hydra_app_trains_and_later_resumes_after_an_edit():
    for first, text in ((True, APP), (False, "# edited\n" + APP)):
        Path("app.py").write_text(text)
        done = subprocess.run([sys.executable, "app.py", f"+first={first}"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
