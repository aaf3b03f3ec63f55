import os
import subprocess
import sys
import time
import zipfile
from itertools import product

import psutil
import pytest
import torch

from rlharness.backends import cache, programs
from rlharness.backends.cpu import CPU

SCRIPT = """
import torch, rlharness
class Double(torch.nn.Module):
    def step(self, x):
        return 2 * x
print(rlharness.CPU(rlharness.BackendConfig(compile=True)).once(Double().step)(torch.ones(2)).tolist())
"""


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("RLHARNESS_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache/builds"


def test_what_has_gone_unused_for_longest_makes_room(builds, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 350)
    (file := tmp_path / "file").write_bytes(bytes(100))
    old, used, new, newest = (cache.path("step", text, torch.device("cpu")) for text in "abcd")
    left_by_a_kill = builds / ".draft.pt2"
    for age, path in enumerate((left_by_a_kill, used, old)):
        cache.keep(file, path)
        os.utime(path, (age, age))
    (beside := builds.parent / "not ours").write_bytes(bytes(1000))
    assert cache.used(used)
    cache.keep(file, new)
    cache.keep(file, newest)
    assert set(builds.iterdir()) == {used, new, newest}
    assert beside.exists()


def test_no_damaged_byte_lets_other_code_load(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "Loop", lambda code, recording: code)
    monkeypatch.setattr(programs, "Package", lambda path, recording: "another kind")
    with zipfile.ZipFile(path := tmp_path / "build.pt2", "w") as archive:
        archive.writestr(programs.LIBRARY, b"code")
    whole, found = path.read_bytes(), set()
    for at, bit in product(range(len(whole)), range(8)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :])
        found.add(programs.load(path, None))
    assert found == {b"code", None}


@pytest.mark.skipif(bool(CPU.compile_obstacle()), reason="needs a C++ compiler")
def test_neither_a_killed_build_nor_a_damaged_header_harms_the_next(builds, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with psutil.Popen([sys.executable, "-c", SCRIPT], start_new_session=True) as first:
        while first.poll() is None and not list(tmp_path.glob("*/loop.cpp")):
            time.sleep(0.005)
        os.killpg(first.pid, 9)
    assert not list(builds.glob("*.pt2"))
    (header,) = builds.glob("header-*")
    os.truncate(header, 10**6)
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "[2.0, 2.0]\n"
