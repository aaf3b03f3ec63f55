"""The side of a launcher's worker: it does each job in a process of its own.

That process is a fork, so it pays for no imports, and a crash in it takes no other job along.
"""

import functools
import importlib
import json
import logging
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.files import publish
from rlharness.core.processes import cause_of_death, die_with, flush, fork

SIGNALS = (signal.SIGINT, signal.SIGTERM)
PRELOADED = ("rlharness.sweeps.sweep", "rlharness.builtin", "onnx", "onnxruntime")

Job = Callable[[], dict[str, Any]]


class Outcome(NamedTuple):
    """What a job returned, or else why it did not."""

    value: dict[str, Any] | None = None
    error: str = ""
    is_bad_input: bool = False


UNFINISHED = Outcome()


class Board:
    """A private folder, through which a sweep and its jobs talk, on one machine or on a cluster."""

    def __init__(self, path: Path) -> None:
        self.path, self.stop = path.absolute(), path.absolute() / "stop"

    def post(self, number: int, job: Job) -> None:
        (self.path / f"{number}.job").write_bytes(pickle.dumps((Path.cwd(), sys.path, job)))

    def take(self, number: int) -> Job:
        """This process moves to where the job was posted."""
        place, sys.path[:], job = pickle.loads((self.path / f"{number}.job").read_bytes())
        os.chdir(place)
        return job

    def answer(self, name: int | str, outcome: Outcome) -> None:
        publish(self.path / f"{name}.json", json.dumps(outcome).encode())

    def answered(self) -> set[int]:
        return {int(file.stem) for file in self.path.glob("[0-9]*.json") if file.stem.isdigit()}

    def outcome(self, name: int | str) -> Outcome | None:
        file = self.path / f"{name}.json"
        return Outcome(*json.loads(file.read_bytes())) if file.exists() else None


def carry_out(board: Board, parent: int | None, config: Any) -> None:
    """Hydra's task function. `parent` is the process that runs the launcher, if that starts the workers."""
    get_ready(parent)
    if board.stop.exists():
        return
    worker = os.getpid()
    if not (child := fork()):
        try:
            die_with(worker)
            board.answer(config.job, attempt(board, config.job))
        finally:
            flush()
            os._exit(1)
    is_told = False
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if not is_told and (is_told := board.stop.exists()):
            os.kill(child, int(board.stop.read_text()))
        time.sleep(0.02)
    if not (board.outcome(config.job) or board.stop.exists()):
        how = cause_of_death(os.waitstatus_to_exitcode(ended[1]))
        board.answer(config.job, Outcome(error=f"its process {how}."))


@functools.cache
def get_ready(parent: int | None) -> None:
    if parent and parent != os.getpid():
        die_with(parent)
    for name in PRELOADED:
        importlib.import_module(name)


def attempt(board: Board, number: int) -> Outcome:
    for each in SIGNALS:
        signal.signal(each, signal.SIG_DFL)  # until the run has something to save, and takes them over
    wipe, handler = "\r\x1b[K" * sys.stderr.isatty(), logging.StreamHandler()  # of the progress bar
    handler.setFormatter(logging.Formatter(f"{wipe}run {number}: %(message)s"))
    logger = logging.getLogger("rlharness")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    try:
        return Outcome(board.take(number)())
    except (Exception, SystemExit) as error:
        if not isinstance(error, InputError | RunError | OSError):
            traceback.print_exc()
        return Outcome(None, describe(error), isinstance(error, InputError))
