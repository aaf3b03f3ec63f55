import json
from importlib.metadata import PathDistribution, version
from pathlib import Path

import pytest

from rlharness.runs.installation import origin
from support import TINY_PG, TOY, contents, finished, git


@pytest.mark.parametrize("workers", [0, 1])
def test_the_manifest_holds_code_and_platform_but_not_the_environment(monkeypatch, workers):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "ALL")
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    folder = finished(*TINY_PG, TOY, f"env.workers={workers}").dir
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["plugins"]["algo=pg"]["package"] == "rlharness"
    assert {"gym_toys", "rlharness", "rlharness.algorithms.pg"} <= manifest["source"].keys()
    assert manifest["platform"]["variables"]["ONEDNN_MAX_CPU_ISA"] == "ALL"
    assert (manifest["platform"]["threads"], manifest["git"]) == (1, None)
    assert not any(b"hunter2" in content for content in contents(folder).values())
    assert f"gymnasium=={version('gymnasium')}" in (folder / "requirements.txt").read_text().splitlines()


def test_the_commit_and_the_diff_rebuild_the_tracked_files():
    Path("tracked.py").write_text("old\n")
    git("init"), git("add", "."), git("commit", "-m", "Add a file")
    Path("tracked.py").write_text("new\n")
    Path("untracked.txt").write_text("hunter2")
    folder = finished(*TINY_PG).dir
    checkout = json.loads((folder / "manifest.json").read_text())["git"]
    git("reset", "--hard", checkout["commit"])
    git("apply", folder / checkout["diff"])
    assert Path("tracked.py").read_text() == "new\n"
    assert not any(b"hunter2" in content for content in contents(folder).values())


@pytest.mark.parametrize(
    ("direct", "url"),
    [
        ({"url": "file:///a", "dir_info": {"editable": True}}, "file:///a"),
        (
            {"url": "file:///a", "vcs_info": {"vcs": "git", "commit_id": "c0"}, "subdirectory": "b"},
            "git+file:///a@c0#subdirectory=b",
        ),
    ],
)
def test_a_package_from_a_url_is_required_by_that_url(tmp_path, direct, url):
    (tmp_path / "direct_url.json").write_text(json.dumps(direct))
    assert origin(PathDistribution(tmp_path)) == url
