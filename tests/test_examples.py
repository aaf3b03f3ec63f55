import subprocess
import sys

import pytest

from support import ROOT

SCORES = {"reinforce.py": 475, "own_classes.py": 0.7, "q_learning.py": 150}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_learns_its_task(script):
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr, "repeats False" in done.stdout) == (0, "", False)
    assert float(done.stdout.rpartition("score")[2]) >= SCORES[script.name]
