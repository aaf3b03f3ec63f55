"""A run folder from someone else is data."""

from pathlib import Path

import pytest

from support import KEEP_ALL, TINY_PG, TINY_PPO, command, crashed, edit, finished, git

PLANT = "open({marker!r}, 'w')"


@pytest.fixture
def run(tmp_path):
    """With modules that would leave a file named `ran` if they were imported."""
    folder = finished(*TINY_PG, "env=CartPole-v1", "run_dir=run").dir
    for name in ("planted", "json", "argparse", "org", "yaml", "torch"):
        (folder / f"{name}.py").write_text(PLANT.format(marker=str(tmp_path / "ran")))
    yield folder
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("verb", "cwd", "module"),
    [("eval", "run", "planted"), ("verify", ".", "run.planted"), ("resume", "run", "planted")],
)
def test_a_module_in_the_folder_is_never_imported(run, monkeypatch, verb, cwd, module):
    edit(run / "config.yaml", "CartPole-v1", f"{module}:CartPole-v1")
    edit(run / "config.yaml", "workers: 0", "workers: 1")
    monkeypatch.chdir(cwd)
    done = command(verb, run)
    assert (done.returncode, "No module named" in done.stderr) == (2, True)


def test_entry_points_and_git_settings_in_the_folder_are_ignored(run, monkeypatch, tmp_path):
    (info := run / "planted-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: planted\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rlharness]\nplanted = this\n")
    monkeypatch.chdir(run)
    git("init"), git("add", "."), git("commit", "-m", "Add a run")
    git("config", "core.fsmonitor", f"touch {tmp_path / 'ran'}")
    for arguments in (("verify", "."), ("diff", ".", "."), ("resume", ".", "total_steps=400")):
        done = command(*arguments)
        assert (done.returncode, "Zen of Python" in done.stdout) == (0, False), done.stderr


def test_diff_works_on_a_run_whose_plugins_are_unknown_and_keeps_its_text_as_text(cli, run):
    other = finished(*TINY_PG, "env=CartPole-v1").dir
    edit(run / "config.yaml", "id: CartPole-v1", 'id: this:CartPole-v1\n  "\\e[2J": 1')
    status, output, _ = cli("diff", run, other)
    assert (status, "Zen" in output, "\x1b" in output, "\\x1b[2J" in output) == (0, False, False, True)


@pytest.mark.parametrize("verb", ["eval", "verify", "resume"])
@pytest.mark.parametrize(
    ("seed", "words"),
    [
        ("!!python/object/apply:os.mkdir [ran]", "cannot be read"),
        ("${oc.env:HOME}", "not '${oc.env:HOME}'"),
        ("0\n_target_: os.mkdir", "_target_ is not an option"),
        ("[&a [0], *a]", "has an alias"),
    ],
)
def test_a_config_names_no_callable_and_no_variable(cli, run, verb, seed, words):
    edit(run / "config.yaml", "seed: 0", f"seed: {seed}")
    status, _, error = cli(verb, run)
    assert (status, words in error) == (2, True)


def test_a_resume_writes_nowhere_but_in_the_folder(cli):
    copy = crashed(finished(*TINY_PPO, *KEEP_ALL), "copy", 64)
    edit(copy / "config.yaml", "run_dir: null", "run_dir: elsewhere")
    (copy / "metrics.jsonl").rename("mine")
    (copy / "metrics.jsonl").symlink_to("../mine")
    before = Path("mine").read_bytes()
    status, _, error = cli("resume", copy)
    assert (status, "symbolic link" in error, Path("mine").read_bytes()) == (2, True, before)
    Path("mine").replace(copy / "metrics.jsonl")
    assert (cli("resume", copy)[0], Path("elsewhere").exists()) == (0, False)
