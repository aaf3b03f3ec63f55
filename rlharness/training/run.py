"""A whole run: check the input, train, then prove the checkpoint and the model files."""

import logging
import signal
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rlharness.config.schema import Config
from rlharness.core.errors import ReplayError, describe
from rlharness.core.files import publish
from rlharness.core.logger import RunView
from rlharness.runs import checkpoints, fingerprints, logs, manifest
from rlharness.runs.folder import RunFolder, write_json
from rlharness.runs.picture import write_picture
from rlharness.runs.task import write_tasks
from rlharness.runs.weights import Weights
from rlharness.training.audience import Audience
from rlharness.training.experiment import Experiment
from rlharness.training.loop import Loop, Watcher
from rlharness.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A run's folder, and the content of its result.json."""

    dir: Path
    result: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.dir)


def start(config: Config, command: Sequence[str], watch: Watcher = lambda line: None) -> Run:
    """Bad input raises InputError before anything is written. What fails later is told in the result."""
    with Experiment.of(config) as experiment:
        label, setup = (
            f"{config.algo.name}-{experiment.tasks[0].name}-seed{config.run.seed}",
            experiment.setup(),
        )
        audience = Audience(config.loggers)
        with RunFolder.create(config.run.run_dir, label) as folder:
            store_config(experiment.config, folder)
            write_tasks(experiment.tasks, folder)
            if experiment.initial:
                Weights.write(experiment.initial, folder.initial)
            record = manifest.begin(folder, command, setup)
            log.info("Training %s in %s", experiment.title, folder.path)
            return Stint(experiment, folder, record, audience, watch).carry_out()


def store_config(config: Config, folder: RunFolder) -> None:
    publish(folder.config, config.with_run(run_dir=None).to_yaml().encode())


class Stint:
    """A run from its start, or from where it was resumed, to its result. The folder must be locked."""

    def __init__(
        self,
        experiment: Experiment,
        folder: RunFolder,
        record: dict[str, Any],
        audience: Audience,
        watch: Watcher,
    ) -> None:
        self.experiment, self.folder, self.manifest, self.audience = experiment, folder, record, audience
        self.loop = Loop(
            experiment.config.run, folder, experiment.evaluator, audience, watch, self.is_stopped
        )
        self.result: dict[str, Any] = {"status": "finished", "steps": 0, "fingerprint": None, "eval": None}
        self.result["checks"] = {}
        # The user has gone on in the knowledge that the run does not restore, so it is not tried again.
        self.accepted = any(resume.get("new_episodes") for resume in record["resumes"])

    def carry_out(self) -> Run:
        loop, result = self.loop, self.result
        try:
            with loop.signals.caught():
                self.audience.tell("on_start", self.view())
                loop.run(self.experiment.trainer, after_first_save=self.check_replay)
                final = result["final_fingerprints"] = self.experiment.trainer.fingerprints()
                result["fingerprint"] = fingerprints.combine(final)
                if not loop.signals.received:
                    self.conclude(self.folder.checkpoint(loop.steps))
        except KeyboardInterrupt:
            loop.signals.received = loop.signals.received or signal.SIGINT
        except Exception as error:
            result |= {"status": "failed", "error": f"after step {loop.steps}, {describe(error)}"}
            with suppress(OSError):  # the disk may be full
                publish(self.folder.traceback, traceback.format_exc().encode(errors="replace"))
        if loop.signals.received:  # which may be what made a compiler or a simulator fail
            result |= {"status": "interrupted", "signal": int(loop.signals.received)}
        result |= {
            "steps": loop.steps,
            "exact": not (self.manifest["inexact"] or self.manifest.get("unresumable")),
            "stopped": self.stopped_by(loop.steps),
            "best": loop.shelf.best(),
            "train_seconds": loop.seconds,
            "steps_per_second": loop.steps / loop.seconds if loop.seconds else 0.0,
            "compile_seconds": self.experiment.backend.build_seconds,
        }
        self.write_result()
        with suppress(OSError):  # a full disk has been reported by now
            write_picture(self.folder, self.experiment.subject)
        self.audience.tell("on_end", result)
        if self.audience.failures:
            failures = self.audience.failures.items()
            self.add_checks(
                {name: {"passed": False, "max_error": None, "reason": why} for name, why in failures}
            )
            self.write_result()
        return Run(self.folder.path.absolute(), result)

    def view(self) -> RunView:
        folder, steps = RunFolder(self.folder.path.absolute()), self.experiment.trainer.steps
        config = self.experiment.config.with_run(run_dir=None).to_plain()
        return RunView(folder.path, config, self.manifest, steps, partial(logs.read, folder.metrics))

    def is_stopped(self, step: int) -> bool:
        """The manifest is told at once, so that a run which is killed and resumed ends at the same step."""
        if not self.stopped_by(step) and (reason := self.audience.stop_reason()):
            self.manifest["stopped"] = {"step": step, "reason": reason}
            write_json(self.folder.manifest, self.manifest)
        return bool(self.stopped_by(step))

    def stopped_by(self, step: int) -> str | None:
        stop = self.manifest.get("stopped")
        return stop["reason"] if stop and step >= stop["step"] else None

    def write_result(self) -> None:
        try:
            write_json(self.folder.result, self.result)
        except OSError as error:
            why = self.result.get("error", f"at its end, {describe(error)}")
            self.result |= {"status": "failed", "error": why}

    def add_checks(self, checks: dict[str, Any]) -> None:
        self.result["checks"] |= checks
        for name, check in checks.items():
            if not check["passed"] and self.result["status"] == "finished":
                self.result |= {
                    "status": "failed",
                    "error": f"the {name} check did not pass: {check['reason']}",
                }

    def conclude(self, checkpoint: Path) -> None:
        result, experiment = self.result, self.experiment
        warn_of_idle_learners(experiment.trainer)
        if not self.accepted:
            self.add_checks({"restore": self.check_restore(checkpoint)})
        weights = checkpoints.load_algorithms(checkpoint)
        result["eval"], exports = experiment.evaluate_and_export(
            weights, self.loop.steps, result["fingerprint"], experiment.config.export, self.folder.export
        )
        self.add_checks(exports)
        self.loop.shelf.note_result(result | {"steps": self.loop.steps})
        self.audience.tell("on_evaluation", self.loop.steps, result["eval"])

    def check_replay(self) -> None:
        try:
            if not self.accepted:
                self.experiment.trainer.actors.call("try_replay")
        except ReplayError as error:
            log.warning("warning: %s Training goes on, but this run could not be resumed exactly.", error)
            self.mark_unresumable(error)

    def check_restore(self, checkpoint: Path) -> dict[str, Any]:
        try:
            self.experiment.try_restore(checkpoint)
        except Exception as error:
            if isinstance(error, ReplayError):
                self.mark_unresumable(error)
            return {"passed": False, "max_error": None, "reason": describe(error)}
        return {"passed": True, "max_error": 0.0}

    def mark_unresumable(self, error: ReplayError) -> None:
        """A later restore may well seem to work, so the failure is remembered."""
        self.manifest["unresumable"] = describe(error)
        write_json(self.folder.manifest, self.manifest)


def warn_of_idle_learners(trainer: Trainer) -> None:
    for learner in (it for it in trainer.learners if not it.has_learned):
        who = f"the policy {learner.task.policy}" if learner.task.policy else "the run"
        why = "it ended by algo.learning_starts, or a buffer stayed empty"
        log.warning(
            "warning: %s took no gradient step: %s.", who, why if learner.steps else "it never played"
        )
