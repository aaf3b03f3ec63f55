"""Ray is only ever started in a network namespace that has nothing but loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.measure import ISOLATED
from rlharness import InputError
from support import ROOT, TINY_PPO, run_of


def can_isolate():
    return (
        shutil.which("unshare") and subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    )


@pytest.mark.skipif(not can_isolate(), reason="no network namespace can be made here")
def test_ray_gives_the_local_bits_through_a_kill_and_stays_on_loopback(tmp_path):
    shutil.copy(ROOT / "rlharness/scaffold/algo.py", "loose.py")
    Path("conf").mkdir()
    shutil.copy(Path(__file__).with_name("on_ray.py"), "script.py")
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", "calls"]
    line = [*ISOLATED, *traced * bool(shutil.which("strace")), sys.executable, "script.py"]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert re.search(r"the worker of actors \d to \d died.*`rlharness resume`", found["broken"]["error"])
    assert found["resumed"]["fingerprint"] == found["local"]["fingerprint"]
    assert found["resumed"]["exact"]
    assert found["sigterm"]
    assert "could not reach deploy.address=127.0.0.1:9" in found["unreachable"]
    if Path("calls").exists():
        addresses = set(
            re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', Path("calls").read_text())
        )
        assert {"127.0.0.1"} <= addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r'pip install "rlharness\[ray\]"'):
        run_of(*TINY_PPO, "deploy=ray")
