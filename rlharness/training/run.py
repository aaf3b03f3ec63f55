"""A whole run: check the input, train, then prove the checkpoint and the model files."""

import gc
import logging
import signal
import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlharness.config.compose import compose
from rlharness.config.schema import Config
from rlharness.config.settle import settle
from rlharness.core.backend import Backend
from rlharness.core.errors import RunError, describe
from rlharness.core.files import publish
from rlharness.core.registry import Registry
from rlharness.export.publish import export
from rlharness.runs import checkpoints, fingerprints, state
from rlharness.runs.folder import RunFolder, write_json
from rlharness.runs.manifest import describe_run
from rlharness.training.assembly import build_backend, build_evaluator, build_trainer
from rlharness.training.loop import Loop, Watcher
from rlharness.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A run's folder, and the content of its result.json."""

    dir: Path
    result: dict[str, Any]


def train(*overrides: str) -> Run:
    """Train as the command line would. Raises InputError for bad input, and RunError if the run fails."""
    run = execute(compose(overrides, Registry()), overrides)
    if run.result["status"] == "interrupted":
        signal.raise_signal(run.result["signal"])  # now that the run is saved, it is the caller's to handle
    if run.result["status"] == "failed":
        raise RunError(f"The run in {run.dir} failed: {run.result['error']}")
    return run


def execute(config: Config, command: Sequence[str], watch: Watcher = lambda record: None) -> Run:
    """Bad input raises InputError before anything is written. What fails later is told in the result."""
    config, mode = settle(config)
    backend = build_backend(config)
    with backend.activated():
        experiment = Experiment(config, backend)
        with closing(experiment):
            folder = experiment.begin(command)
            log.info("Training %s on %s (%s) in %s", experiment.title, backend.device, mode, folder.path)
            result = experiment.carry_out(Loop(config.run, folder, experiment.evaluator, watch))
    write_json(folder.result, result)
    return Run(folder.path.absolute(), result)


class Experiment:
    """Owns the live components, so that it can let go of them before it builds new ones."""

    def __init__(self, config: Config, backend: Backend) -> None:
        self.config, self.backend = config, backend
        self.trainer = build_trainer(config, backend)
        self.task = self.trainer.actor.env.task
        self.title = f"{config.algo.name} for {self.task.name}, seed {config.run.seed},"
        self.evaluator = build_evaluator(config, self.task)

    def begin(self, command: Sequence[str]) -> RunFolder:
        config = self.config
        plugins = [choice.entry for choice in (*config.choices.values(), config.eval_env)]
        manifest = describe_run(command, plugins, self.backend.device)
        folder = RunFolder.create(
            config.run.run_dir, f"{config.algo.name}-{self.task.name}-seed{config.run.seed}"
        )
        publish(folder.config, config.with_run(run_dir=None).to_yaml().encode())
        write_json(folder.manifest, manifest)
        return folder

    def carry_out(self, loop: Loop) -> dict[str, Any]:
        result: dict[str, Any] = {
            "status": "finished",
            "steps": 0,
            "fingerprint": None,
            "eval": None,
            "checks": {},
        }
        try:
            loop.run(self.trainer)
            result["fingerprint"] = fingerprints.combine(self.trainer.fingerprint())
            if loop.stopped_by:
                result |= {"status": "interrupted", "signal": loop.stopped_by}
            else:
                self.conclude(loop.folder, loop.folder.checkpoint(loop.steps), result)
        except KeyboardInterrupt:
            result |= {"status": "interrupted", "signal": int(signal.SIGINT)}
        except Exception as error:
            result |= {"status": "failed", "error": f"after step {loop.steps}, {describe(error)}"}
            publish(loop.folder.path / "traceback.txt", traceback.format_exc().encode(errors="replace"))
        speed = loop.steps / loop.seconds if loop.seconds else 0.0
        timing = {"train_seconds": loop.seconds, "steps_per_second": speed}
        return result | {"steps": loop.steps} | timing | {"compile_seconds": self.backend.build_seconds}

    def conclude(self, folder: RunFolder, checkpoint: Path, result: dict[str, Any]) -> None:
        result["checks"]["restore"] = self.check_restore(checkpoint)
        evaluation = self.evaluator.evaluate(checkpoints.load(checkpoint, self.evaluator.backend.device))
        result["eval"] = evaluation.score
        origin = {"fingerprint": result["fingerprint"], "algo": self.config.algo.name, "env": self.task.name}
        result["checks"] |= export(self.evaluator.algorithm.agent, evaluation.sample, origin, folder.export)
        if failed := {name: check for name, check in result["checks"].items() if not check["passed"]}:
            reasons = [f"the {name} check did not pass: {check['reason']}" for name, check in failed.items()]
            result |= {"status": "failed", "error": reasons[0]}

    def check_restore(self, checkpoint: Path) -> dict[str, Any]:
        """One more iteration must give the same bits live as it does from the checkpoint."""
        try:
            live = trial(self.trainer)
            self.close()
            gc.collect()  # steps refer to their owners, so only this frees the old components
            self.trainer = build_trainer(self.config, self.backend)
            state.restore(self.trainer, checkpoints.load(checkpoint, self.backend.device))
            restored = trial(self.trainer)
        except Exception as error:
            return {"passed": False, "max_error": None, "reason": describe(error)}
        if differing := [part for part in live if live[part] != restored[part]]:
            advice = "A plugin holds state that is not saved: give it get_extra_state and set_extra_state."
            reason = f"after a restore, the next iteration differs in {', '.join(differing)}. {advice}"
            return {"passed": False, "max_error": None, "reason": reason}
        return {"passed": True, "max_error": 0.0}

    def close(self) -> None:
        if hasattr(self, "trainer"):
            self.trainer.close()
            del self.trainer


def trial(trainer: Trainer) -> dict[str, str]:
    trainer.iterate()
    return trainer.fingerprint()
