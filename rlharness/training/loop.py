"""The one loop: iterate, and between iterations log, evaluate and save."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

from rlharness.config.schema import RunConfig
from rlharness.runs import checkpoints, state
from rlharness.runs.folder import RunFolder
from rlharness.training.evaluation import Evaluator
from rlharness.training.trainer import Trainer

Watcher = Callable[[dict[str, Any]], None]

SECONDS_BETWEEN_SAVES = 60


@dataclass
class Loop:
    config: RunConfig
    folder: RunFolder
    evaluator: Evaluator
    watch: Watcher
    steps: int = 0
    seconds: float = 0.0  # of training: without compiling and evaluation
    stopped_by: int | None = None  # a signal

    def run(self, trainer: Trainer) -> None:
        """Train to `total_steps`, or until a signal, and save."""
        with (
            self.deferred_signals(),
            self.folder.metrics.open("a", buffering=1) as metrics,
            self.folder.fingerprints.open("a", buffering=1) as fingerprints,
        ):
            last_save = time.perf_counter()
            self.log_fingerprint(trainer, fingerprints)
            while trainer.steps < self.config.total_steps and not self.stopped_by:
                before = trainer.steps
                with self.timed(trainer):
                    record: dict[str, Any] = trainer.iterate()
                    self.steps = trainer.steps
                if crossed(self.config.eval.every, before, trainer.steps):
                    score = self.evaluator.evaluate(state.capture(trainer)).score
                    record |= {"eval_mean": score["mean"], "eval_std": score["std"]}
                with self.timed(trainer):
                    record["seconds"] = round(self.seconds, 4)
                    metrics.write(json.dumps(record) + "\n")
                    self.log_fingerprint(trainer, fingerprints)
                    self.watch(record)
                    if self.save_is_due(before, time.perf_counter() - last_save):
                        self.save(trainer)
                        last_save = time.perf_counter()
            self.save(trainer)

    def log_fingerprint(self, trainer: Trainer, file: TextIO) -> None:
        if trainer.iteration % self.config.fingerprint.every == 0:
            position = {"step": trainer.steps, "iteration": trainer.iteration}
            file.write(json.dumps(position | trainer.fingerprint()) + "\n")

    def save_is_due(self, steps_before: int, seconds_since: float) -> bool:
        every = self.config.checkpoint.every
        return (
            seconds_since >= SECONDS_BETWEEN_SAVES
            if every is None
            else crossed(every, steps_before, self.steps)
        )

    def save(self, trainer: Trainer) -> None:
        checkpoints.save(state.capture(trainer), self.folder.checkpoint(trainer.steps))
        for old in self.folder.saved()[: -self.config.checkpoint.keep]:
            old.unlink()

    @contextmanager
    def timed(self, trainer: Trainer) -> Iterator[None]:
        started = time.perf_counter() - trainer.backend.build_seconds
        yield
        self.seconds += time.perf_counter() - trainer.backend.build_seconds - started

    @contextmanager
    def deferred_signals(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets the iteration end. A second one acts at once."""
        is_main = threading.current_thread() is threading.main_thread()
        usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

        def put_back() -> None:
            for number, handler in usual.items():
                signal.signal(number, handler)

        def note(number: int, frame: object) -> None:
            self.stopped_by = number
            put_back()

        for number in usual:
            signal.signal(number, note)
        try:
            yield
        finally:
            put_back()


def crossed(every: int, before: int, after: int) -> bool:
    return every > 0 and before // every < after // every
