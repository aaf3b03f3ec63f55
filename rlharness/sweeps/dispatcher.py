"""Runs Hydra's launcher, as `python -m rlharness.sweeps.dispatcher BOARD OVERRIDE...`.

A launcher blocks, and kills its workers on Ctrl-C. So it gets a process of its own, which hears no signal.
"""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra

from rlharness.core.errors import describe
from rlharness.core.processes import die_with
from rlharness.sweeps.jobs import Board, Outcome, carry_out

if __name__ == "__main__":
    die_with(os.getppid())
    board = Board(Path(sys.argv[1]))
    try:
        with hydra.initialize(version_base="1.3"):
            running: Any = GlobalHydra.instance().hydra
            parent = os.getpid() if "hydra/launcher=joblib" in sys.argv else None
            running.multirun(None, partial(carry_out, board, parent), sys.argv[2:])
    except Exception as error:
        board.answer("launcher", Outcome(error=describe(error)))
