"""Hands jobs to one of Hydra's launchers, and hears how each ended."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import hydra
import joblib
import psutil
from hydra.errors import HydraException

from rlharness.config.compose import hydra_error, own_hydra
from rlharness.config.library import CONF
from rlharness.config.overrides import key_of, quoted, split
from rlharness.config.schema import Config
from rlharness.core.errors import InputError, RunError
from rlharness.core.files import publish
from rlharness.runs.folder import new_folder
from rlharness.sweeps.jobs import SIGNALS, UNFINISHED, Board, Job, Outcome
from rlharness.training.signals import Signals

GROUP = "hydra/launcher"
# Each run has a folder and a log of its own.
QUIET = ("hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null")
MEMORY = 2**30  # bytes that are set aside for each run, if the user does not say how many run at once


class Launcher:
    def __init__(self, overrides: Sequence[str]) -> None:
        """They come from the command line only, because a launcher's options can name programs to run."""
        self.options = [override for override in overrides if key_of(override) != GROUP]
        self.name = [split(it)[2] for it in (f"{GROUP}=joblib", *overrides) if key_of(it) == GROUP][-1]
        self.signals = Signals()
        for override in (it for it in overrides if "_target_" in it or "${" in it):
            raise InputError(f"{override} is refused: a config names no callable, and no variable.")
        if "submitit" in self.name and not find_spec("submitit"):
            raise InputError(f'{GROUP}={self.name} needs one more package: pip install "rlharness[slurm]"')
        try:
            with own_hydra(CONF, ()):
                hydra.compose(None, [f"{GROUP}={self.name}", *self.options])
        except HydraException as error:
            raise hydra_error(error) from error

    def launch(
        self, jobs: Mapping[int, Job], configs: Sequence[Config], tick: Callable[[], None]
    ) -> Iterator[tuple[int, Outcome]]:
        """Each as it ends. After a signal, those that run are told to save, and no other begins."""
        if not jobs:
            return
        with self.board() as board, self.signals.caught(), self.signals.deferred():
            for number, job in jobs.items():
                board.post(number, job)
            fitting = (
                f"hydra.launcher.n_jobs={min(len(jobs), room_for(configs))}",
                "hydra.launcher.batch_size=1",
            )
            overrides = [f"{GROUP}={self.name}", *fitting * (self.name == "joblib"), *self.options, *QUIET]
            overrides += [f"hydra.sweep.dir={quoted(str(board.path))}", f"+job={','.join(map(str, jobs))}"]
            line = [sys.executable, "-P", "-m", "rlharness.sweeps.dispatcher", str(board.path), *overrides]
            # What a plugin prints goes to stderr, and so not into the JSON.
            with subprocess.Popen(line, stdout=2, preexec_fn=ignore_signals) as process:
                try:
                    yield from self.outcomes(board, set(jobs), process, tick)
                finally:
                    process.kill()

    def outcomes(
        self, board: Board, waiting: set[int], process: subprocess.Popen[bytes], tick: Callable[[], None]
    ) -> Iterator[tuple[int, Outcome]]:
        is_alive, count = True, len(waiting)
        while is_alive:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
            is_alive = process.poll() is None
            if self.signals.received and not board.stop.exists():
                publish(board.stop, str(int(self.signals.received)).encode())
            for number in sorted(board.answered() & waiting):
                waiting.remove(number)
                yield number, board.outcome(number) or UNFINISHED
            tick()
        if waiting and not self.signals.received:
            why = (board.outcome("launcher") or Outcome(error="It ended too soon.")).error
            raise (RunError if len(waiting) < count else InputError)(f"{GROUP}={self.name} failed. {why}")
        yield from ((number, UNFINISHED) for number in sorted(waiting))

    @contextmanager
    def board(self) -> Iterator[Board]:
        if self.name in ("joblib", "basic"):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                yield Board(Path(folder))
        else:  # other machines must reach it, and it keeps the launcher's logs
            (shared := new_folder(Path("outputs"), "launcher")).chmod(0o700)
            yield Board(shared)


def room_for(configs: Sequence[Config]) -> int:
    """How many runs fit on this machine at once."""
    if any(config.backend.name == "cuda" for config in configs):
        return 1
    cores = max(
        max(it.backend.options.threads, getattr(it.env.options, "workers", 0)) * max(1, it.worker_count)
        for it in configs
    )
    return max(1, min(joblib.cpu_count() // cores, psutil.virtual_memory().available // MEMORY))


def ignore_signals() -> None:
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # which the launcher's workers inherit
