"""What there is to look at: a run's curve, its TensorBoard events, and videos."""

import json
import shutil
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlharness
from rlharness.runs.picture import ticks
from support import KEEP_ALL, TINY_PPO, TOY, crashed, finished, lines_of, trainer_of

JOB = (*TINY_PPO, "export.formats=[]")


def test_a_run_leaves_its_curves():
    image = Image.open(finished(*JOB, "eval.every=64").dir / "curve.png").crop((0, 85, 800, 500))
    assert {(0x00, 0x77, 0xBB), (0xEE, 0x77, 0x33)} <= {colour for _, colour in image.getcolors(2**24)}


@given(st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=2, max_size=2).map(sorted))
def test_ticks_cover_any_range(ends):
    found, slack = ticks(*ends), 1e-9 * max(map(abs, ends))
    assert found[0] - slack <= ends[0] <= ends[1] <= found[-1] + slack
    assert 2 <= len(found) <= 9


def test_tensorboard_reads_each_step_once_after_a_resume():
    run = finished(*JOB, *KEEP_ALL, "logger=tensorboard")
    copy = rlharness.resume(crashed(run, "copy", 64))
    events = EventAccumulator(str(copy.dir / "tensorboard"), purge_orphaned_data=False).Reload()
    expected = [(it["step"], np.float32(it["value_loss"])) for it in lines_of(run.dir / "metrics.jsonl")]
    assert [(it.step, it.value) for it in events.Scalars("value_loss")] == expected
    assert [it.value for it in events.Scalars("final_mean")] == [np.float32(run.result["eval"]["mean"])]


@pytest.mark.parametrize("env", ["env=cartpole", "env=CartPole-v1", TOY, "env=aim"])
def test_a_gif_shows_each_step_of_the_first_episode_and_changes_no_score(cli, env):
    run = finished(*JOB, env, *["env.workers=2"] * ("v1" in env))
    plain = cli("eval", run.dir, "--episodes", "1", "--json")[1]
    assert cli("eval", run.dir, "--episodes", "1", "--json", "--video", "a.gif")[1] == plain
    with Image.open("a.gif") as film:
        delays = [film.seek(index) or film.info["duration"] for index in range(film.n_frames)]
    assert sum(delays) == json.loads(plain)["length"] * (20 if "pole" in env.lower() else 30)


@pytest.mark.parametrize("name", ["cartpole", "acrobot", "pendulum", "mountaincar", "mountaincar_continuous"])
def test_a_tensor_environment_is_drawn_in_the_state_that_it_observes(name):
    env = trainer_of(*JOB, f"env={name}").actors.site.crew.posts[0].env
    original = gymnasium.make(env.follows, render_mode="rgb_array").unwrapped
    original.reset(seed=0)
    original.state = env.state[0].numpy()
    obs = (
        original._get_obs()
        if name == "pendulum"
        else original._get_ob()
        if name == "acrobot"
        else original.state
    )
    assert obs == pytest.approx(env.observe()["obs"][0].numpy(), abs=1e-6)
    assert np.array_equal(env.render(), original.render())


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_model_file_is_filmed_as_mp4():
    model = finished(*TINY_PPO, "export.formats=onnx").dir / "export/policy.onnx"
    score = rlharness.evaluate(model, episodes=1, video="-a:b.mp4")
    line = [
        "ffprobe",
        "-count_frames",
        "-show_entries",
        "stream=nb_read_frames",
        "-of",
        "csv=p=0",
        "file:-a:b.mp4",
    ]
    assert int(subprocess.check_output(line, stderr=subprocess.DEVNULL)) == score["length"]


@pytest.mark.parametrize(
    ("name", "message"), [("a.avi", "ends in .gif"), ("a.mp4", "needs ffmpeg"), ("a.gif", "does not exist")]
)
def test_a_video_that_is_refused_leaves_no_file(cli, monkeypatch, name, message):
    monkeypatch.setenv("PATH", "")
    status, _, err = cli("eval", "missing", "--video", name)
    assert (status, message in err, list(Path().iterdir())) == (2, True, [])
