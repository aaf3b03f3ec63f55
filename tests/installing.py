"""Clean Python environments. Only the heavy dependencies are borrowed from this Python."""

import subprocess
import sys
import sysconfig
from pathlib import Path


def call(*line):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments):
    call(python, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-build-isolation")


def environment(tmp_path, is_borrowed):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    site = call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    for item in Path(sysconfig.get_path("purelib")).iterdir():
        if is_borrowed(item.name):
            Path(site, item.name).symlink_to(item)
    return python
