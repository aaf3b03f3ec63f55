import shutil

import pytest

from installing import environment
from support import ROOT


@pytest.fixture
def python(tmp_path):
    return environment(tmp_path, lambda name: "rlharness" not in name and name != "__pycache__")


@pytest.fixture
def source(tmp_path):
    for name in ("rlharness", "conf"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"
