"""Goes on with a stored run, in its own folder."""

import logging
import os
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from rlharness.config.exports import Exports
from rlharness.config.loggers import by_name
from rlharness.config.overrides import applied, key_of, split
from rlharness.config.schema import Config
from rlharness.core.errors import DamagedError, InputError, ReplayError, RunError
from rlharness.core.registry import Registry
from rlharness.export import checksums
from rlharness.runs import checkpoints, logs, manifest, record, state
from rlharness.runs.comparison import may_change_bits, setup_differences
from rlharness.runs.folder import RunFolder, write_json
from rlharness.training.audience import Audience
from rlharness.training.experiment import Experiment
from rlharness.training.loop import Watcher
from rlharness.training.run import Run, Stint, store_config
from rlharness.training.stored import parsed, stored_config

log = logging.getLogger(__name__)

CHANGEABLE = (
    "total_steps",
    "env.workers",
    "eval.env.workers",
    "checkpoint.every",
    "checkpoint.keep",
    "debug",
    "logger",
    "deploy",
)


def resume_run(
    path: Path,
    registry: Registry,
    overrides: Sequence[str],
    inexact: bool,
    watcher_for: Callable[[int], Watcher],
) -> Run:
    """Nothing in the folder changes until the state is back in place. `watcher_for` gets total_steps."""
    folder = RunFolder.open(path)
    values = record.read_config(folder)
    before, config = stored_config(folder, registry), parsed(folder, changed(values, overrides), registry)
    expect_asked_for(config, overrides)
    with folder.locked(bool(config.loggers)), Experiment.of(config, folder) as experiment:
        stored, result = record.read_manifest(folder), record.read_result(folder)
        saved, damaged = newest_checkpoint(folder, experiment.backend.device)
        step, total = saved["steps"] if saved else 0, config.run.total_steps
        if "total_steps" in map(key_of, overrides):
            stored["stopped"] = None
        end = min(total, stored["stopped"]["step"]) if stored.get("stopped") else total
        if total < min(step, before.run.total_steps):
            raise InputError(f"total_steps={total} is less than the {step} steps that {path} has taken.")
        has_models = all(is_whole(it, config.export) for it in experiment.model_folders(folder.export))
        is_new_to_a_logger = any(
            logger not in by_name(values.get("logger")) for logger in config.to_plain()["logger"]
        )
        if (
            has_models
            and not is_new_to_a_logger
            and result.get("status") == "finished"
            and result.get("steps") == step >= end
        ):
            log.info("%s has already finished. To extend it, raise total_steps.", path)
            return Run(path.absolute(), result)

        audience = Audience(config.loggers)
        obstacle = restore(experiment, saved, stored.get("unresumable"), inexact) if saved else None
        del saved
        changes = setup_differences(stored, experiment.setup())
        entry = {"at": manifest.now(), "step": step, "total_steps": total, "overrides": list(overrides)}
        stored["resumes"].append(entry | {"new_episodes": bool(obstacle), "changes": changes})
        iteration = experiment.trainer.iteration
        logged = sum(1 for _ in islice(logs.read(folder.metrics), iteration))
        for reason in doubts(step, obstacle, changes, iteration - logged):
            log.warning("warning: the run is now marked inexact, as %s", reason)
            stored["inexact"].append(reason)
        if result.get("eval") and end > result["steps"]:
            set_models_aside(folder, int(result["steps"]))
        rewind(folder, iteration, config.run.fingerprint.every, damaged)
        store_config(experiment.config, folder)
        write_json(folder.manifest, stored)
        log.info("Resuming %s from step %s in %s", experiment.title, f"{step:,}", path)
        if total > before.run.total_steps >= config.schedule_steps:
            log.info("Schedules ended at step %s, and keep their last values.", f"{config.schedule_steps:,}")
        return Stint(experiment, folder, stored, audience, watcher_for(end)).carry_out()


def changed(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for key in map(key_of, overrides):
        if key not in CHANGEABLE and not key.startswith(("logger.", "deploy.")):
            raise InputError(f"resume cannot change {key}, only {', '.join(CHANGEABLE)}.")
    return applied(values, overrides)


def expect_asked_for(config: Config, overrides: Sequence[str]) -> None:
    """The folder may be a stranger's, and a worker is trusted with all that this process can do."""
    deploy = config.deploy
    if (place := deploy.cls.destination(deploy.options)) and place not in (
        split(it)[2].strip("'\"") for it in overrides
    ):
        raise InputError(
            f"the run's actors were at {place}. To use it, give it again, as in deploy.address={place}. "
            "To go on here, add deploy=local or deploy=processes."
        )


def is_whole(folder: Path, exports: Exports) -> bool:
    models = exports.targets(folder, "policy")
    return all(map(Path.exists, models)) and not checksums.problems(folder, models, others=False)


def newest_checkpoint(folder: RunFolder, device: torch.device) -> tuple[state.State | None, list[Path]]:
    """The newest state that is whole, if there is one, and the damaged files that came after it."""
    damaged: list[Path] = []
    for path in map(folder.checkpoint, reversed(folder.saved())):
        try:
            return checkpoints.load(path, device), damaged
        except DamagedError as error:
            log.warning("warning: %s Going back to before it.", error)
            damaged.append(path)
    return None, damaged


def restore(
    experiment: Experiment, saved: state.State, known_obstacle: str | None, inexact: bool
) -> str | None:
    """Returns what kept the restore from being exact, if the user has accepted that."""
    obstacle = known_obstacle
    try:
        state.adopt(experiment.trainer, saved)
    except ReplayError as error:
        obstacle = str(error)
    if obstacle and not inexact:
        raise RunError(
            f"{obstacle}\nAdd --inexact (inexact=True) to go on from new episodes, and be marked inexact."
        )
    if obstacle:
        experiment.trainer.begin_episodes()
    return obstacle


def doubts(step: int, obstacle: str | None, changes: list[dict[str, Any]], lost_lines: int) -> list[str]:
    reasons = [f"it went on from new episodes at step {step}. {obstacle}"] if obstacle else []
    if keys := [change["key"] for change in changes if may_change_bits(change["key"])]:
        reasons.append(f"it was resumed at step {step} with a change in {', '.join(keys)}.")
    if lost_lines:
        reasons.append(f"metrics.jsonl lacked {lost_lines} of its lines when it was resumed at step {step}.")
    return reasons


def set_models_aside(folder: RunFolder, step: int) -> None:
    """Training on may give a worse policy, and `export` must not hold one from another step."""
    if folder.export.exists() and not (older := folder.path / f"export-step-{step}").exists():
        folder.export.rename(older)
        log.info("The model files of step %s are now in %s.", f"{step:,}", older)


def rewind(folder: RunFolder, iteration: int, grid: int, damaged: list[Path]) -> None:
    """Take back all that was written after `iteration`. It can be killed at any point, and done again."""
    lasts = {folder.metrics: iteration, folder.fingerprints: iteration - iteration % grid}
    # At iteration 0 the loop writes even the first fingerprints again.
    ends = {path: logs.end_of(path, last) if iteration else 0 for path, last in lasts.items()}
    folder.result.unlink(missing_ok=True)
    folder.traceback.unlink(missing_ok=True)
    folder.remove_drafts()
    for path in damaged:
        path.replace(path.with_suffix(".damaged"))
    for path, end in ends.items():
        if path.exists():
            os.truncate(path, end)
