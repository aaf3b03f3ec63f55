"""The one loop: iterate, and between iterations log, evaluate and save."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from rlharness.config.schema import RunConfig
from rlharness.runs import logs, state
from rlharness.runs.folder import RunFolder
from rlharness.runs.shelf import Shelf
from rlharness.training.audience import Audience
from rlharness.training.evaluation import Evaluator
from rlharness.training.signals import Signals
from rlharness.training.trainer import Trainer

Watcher = Callable[[dict[str, Any]], None]

SECONDS_BETWEEN_SAVES = 10
SAVING_SHARE = 0.02  # of the time, which spaces slow saves further apart


class Loop:
    """It goes on from what the folder's logs hold, which for a new run is nothing."""

    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        evaluator: Evaluator,
        audience: Audience,
        watch: Watcher,
        is_stopped: Callable[[int], bool],
    ) -> None:
        """`is_stopped` says whether a logger has ended the run at a step."""
        self.config, self.folder, self.evaluator = config, folder, evaluator
        self.audience, self.watch, self.is_stopped = audience, watch, is_stopped
        self.shelf = Shelf(folder, config.checkpoint.keep, evaluates=config.eval.every > 0)
        self.signals = Signals()
        self.steps, self.seconds = 0, 0.0  # seconds of training: without compiling and evaluation
        for line in logs.read(folder.metrics):
            self.seconds = line.get("seconds", self.seconds)
        self.next_save = self.seconds + SECONDS_BETWEEN_SAVES

    def run(self, trainer: Trainer, after_first_save: Callable[[], None]) -> None:
        """Train to `total_steps`, or until a signal or a logger stops it, and save."""
        self.steps = trainer.steps
        with (
            self.signals.deferred(),
            closing(logs.Log(self.folder.metrics)) as self.metrics,
            closing(logs.Log(self.folder.fingerprints)) as self.fingerprints,
        ):
            if trainer.iteration == 0:
                self.fingerprints.write(trainer.fingerprints())
            has_saved = False
            while self.goes_on(trainer):
                before = trainer.steps
                self.iterate(trainer)
                if self.goes_on(trainer) and self.save_is_due(before):
                    with self.timed(trainer):
                        self.save(trainer)
                    if not has_saved:
                        after_first_save()
                    has_saved = True
            self.save(trainer)

    def goes_on(self, trainer: Trainer) -> bool:
        steps = trainer.steps
        return steps < self.config.total_steps and not self.is_stopped(steps) and not self.signals.received

    def iterate(self, trainer: Trainer) -> None:
        before, score = trainer.steps, None
        with self.timed(trainer):
            line: logs.Line = trainer.iterate()
            self.steps = trainer.steps
        if crossed(self.config.eval.every, before, trainer.steps):
            score = self.evaluator.evaluate(list(map(state.capture, trainer.algorithms))).score
            line |= {"eval_mean": score["mean"], "eval_std": score["std"]}
        with self.timed(trainer):
            line["seconds"] = round(self.seconds, 4)
            self.metrics.write(line)
            if trainer.iteration % self.config.fingerprint.every == 0:
                self.fingerprints.write(trainer.fingerprints())
            self.shelf.note(line)
            self.watch(line)
            self.audience.tell("on_metrics", line)
            if score:
                self.audience.tell("on_evaluation", trainer.steps, score)

    def save_is_due(self, steps_before: int) -> bool:
        every = self.config.checkpoint.every
        if every != 0 and self.config.eval.every and self.shelf.is_new_best():
            return True
        return self.seconds >= self.next_save if every is None else crossed(every, steps_before, self.steps)

    def save(self, trainer: Trainer) -> None:
        started = time.perf_counter()
        # After a power cut, the logs must reach at least as far as the checkpoint.
        self.metrics.sync()
        self.fingerprints.sync()
        self.shelf.add(state.capture(trainer), trainer.steps)
        self.next_save = self.seconds + max(
            SECONDS_BETWEEN_SAVES, (time.perf_counter() - started) / SAVING_SHARE
        )
        self.audience.tell("on_checkpoint", trainer.steps, self.folder.checkpoint(trainer.steps).absolute())

    @contextmanager
    def timed(self, trainer: Trainer) -> Iterator[None]:
        started = time.perf_counter() - trainer.backend.build_seconds
        yield
        self.seconds += time.perf_counter() - trainer.backend.build_seconds - started


def unwatched(total_steps: int) -> Watcher:
    return lambda line: None


def crossed(every: int, before: int, after: int) -> bool:
    return every > 0 and before // every < after // every
