import json
import shutil
from pathlib import Path

import pytest
import torch

from rlharness.export import checksums
from rlharness.runs.folder import RunFolder
from support import KEEP_ALL, ROOT, TINY_PG, TINY_PPO, command, contents, crashed, edit, finished

OWN_ENV = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Own(CartPoleEnv):
    steps = 0

    def step(self, action):
        self.steps += 1
        obs, reward, *rest = super().step(action)
        return obs, reward, *rest

gymnasium.register("Own-v0", Own, max_episode_steps=5000)
"""


def verdict(done):
    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    return report["parted"], [change["key"] for change in report["setup"]]


@pytest.mark.parametrize("job", [TINY_PG, (*TINY_PPO, "env=Pendulum-v1", "eval.every=1")], ids=["pg", "ppo"])
def test_a_moved_run_verifies_and_is_left_as_it_was(cli, job):
    before = contents(shutil.move(finished(*job, *KEEP_ALL).dir, "moved here"))
    status, output, _ = cli("verify", "moved here")
    assert (status, output.startswith("Verified: all"), contents("moved here")) == (0, True, before)
    assert not list(Path("outputs").iterdir())


def test_a_killed_run_verifies_as_far_as_it_got(cli):
    report = json.loads(cli("verify", crashed(finished(*TINY_PPO, *KEEP_ALL), "copy", 128), "--json")[1])
    assert (report["same"], report["steps"]) == (True, 192)


def test_a_bounded_verify_goes_on_to_the_next_fingerprint(cli):
    run = finished(*TINY_PPO, "fingerprint.every=3")
    report = json.loads(cli("verify", run.dir, "--steps", "10", "--json")[1])
    assert (report["same"], report["whole"], report["agree_to_step"]) == (True, False, 192)


def test_a_reward_changed_from_step_1000_on_is_found_there():
    Path("own.py").write_text(OWN_ENV)
    job = (*TINY_PPO, "env=own:Own-v0", "env.num_envs=1", "total_steps=1200", "fingerprint.every=1")
    command(*job, "checkpoint.every=0", "run_dir=run")
    edit(Path("own.py"), "return obs, reward,", "return obs, reward + (self.steps >= 1000),")
    parted, changes = verdict(command("verify", "run", "--json"))
    assert (parted["after_step"], parted["by_step"], parted["first"]) == (992, 1008, ["rewards"])
    assert changes == ["source.own"]
    assert command("verify", "run", "--steps", "990").returncode == 0


def test_a_changed_line_in_a_plugins_loss_is_found_in_the_weights():
    shutil.copytree(ROOT / "plugins/rlharness-example/rlharness_example", "rlharness_example")
    (info := Path("example-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: example\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rlharness]\nexample = rlharness_example\n")
    command("algo=cem", "env=corridor", "total_steps=1000", "fingerprint.every=1", "run_dir=run")
    edit(Path("rlharness_example/cross_entropy.py"), "loss = -masked", "loss = -1.01 * masked")
    parted, changes = verdict(command("verify", "run", "--json"))
    assert (parted["after_step"], parted["first"]) == (0, ["weights", "optimizer"])
    assert changes == ["source.rlharness_example", "source.rlharness_example.cross_entropy"]


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs AVX")
def test_another_instruction_set_is_found_and_named():
    run = finished(*TINY_PPO, "agent.hidden=[64]", "fingerprint.every=1")
    parted, changes = verdict(command("verify", run.dir, "--json", ATEN_CPU_CAPABILITY="default"))
    assert (parted["by_step"], parted["first"]) == (0, ["weights"])
    assert changes == ["platform.instruction_set", "platform.variables.ATEN_CPU_CAPABILITY"]


def flip(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([not data[-1]]))


def forge_model(folder):
    flip(folder.export / "policy.onnx")
    checksums.add(folder.export, [folder.export / "policy.onnx"])


TAMPERING = {
    "is damaged": lambda folder: flip(folder.checkpoint(64)),
    "does not hold the weights": lambda folder: shutil.copy(folder.checkpoint(64), folder.checkpoint(128)),
    "256.safetensors is missing": lambda folder: folder.checkpoint(256).unlink(),
    "policy.pt does not match": lambda folder: flip(folder.export / "policy.pt"),
    "policy.pt is missing": lambda folder: (folder.export / "policy.pt").unlink(),
    "not the file that exporting again gives": forge_model,
    "gives eval.mean as 1": lambda folder: edit(folder.result, '"mean": ', '"mean": 1'),
    "gives fingerprint as": lambda folder: edit(folder.result, '"fingerprint": "', '"fingerprint": "0'),
    "step 64, in entropy": lambda folder: edit(folder.metrics, '"entropy": ', '"entropy": -'),
    "config.algo": lambda folder: edit(folder.config, "gamma: 0.99", "gamma: 0.9"),
}


@pytest.mark.parametrize("words", TAMPERING)
def test_a_stored_file_that_was_changed_is_named(cli, words):
    folder = RunFolder(finished(*TINY_PPO, *KEEP_ALL).dir)
    TAMPERING[words](folder)
    status, output, _ = cli("verify", folder.path)
    assert words in output
    assert status == 1
