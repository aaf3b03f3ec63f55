"""Trains a stored run again, writing nothing to its folder, and compares."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch

from rlharness.config.exports import parse_exports
from rlharness.config.overrides import key_of
from rlharness.core.errors import DamagedError, InputError, RunError, describe
from rlharness.core.modules import registered
from rlharness.core.registry import Registry
from rlharness.export import checksums
from rlharness.runs import checkpoints, fingerprints, record, state
from rlharness.runs.comparison import compare, differences, differing_parts, setup_differences
from rlharness.runs.folder import RunFolder
from rlharness.runs.record import Trace
from rlharness.training.experiment import Experiment
from rlharness.training.loop import Watcher
from rlharness.training.receipts import Receipt
from rlharness.training.stored import BARE, stored_config
from rlharness.training.trainer import Trainer

log = logging.getLogger(__name__)


def verify_run(
    path: Path,
    registry: Registry,
    steps: int | None,
    watcher_for: Callable[[int], Watcher],
    overrides: Sequence[str] = (),
    remember: bool = False,
    again: bool = False,
) -> dict[str, Any]:
    """`steps` bounds the training. `watcher_for` gets the number of steps that will be taken.

    `overrides` may choose a deployment. With `remember`, a run that passed before is trained only `again`.
    """
    for key in (key for key in map(key_of, overrides) if key.partition(".")[0] != "deploy"):
        raise InputError(f"verify repeats a run as it was, so it cannot change {key}, only deploy.")
    folder = RunFolder.open(path)
    manifest, result = record.read_manifest(folder), record.read_result(folder)
    theirs = record.read_trace(folder)
    if not theirs.fingerprints:
        raise RunError(f"{folder.fingerprints} is missing or empty, so there is nothing to compare with.")
    # Metrics alone would miss a small difference, so a bounded run goes on to the next fingerprint.
    past_bound = [line for line in theirs.fingerprints.values() if steps and line["step"] >= steps]
    goal = min(past_bound, key=itemgetter("iteration"), default=theirs.last())
    whole = goal["iteration"] == theirs.last()["iteration"]
    is_concluded = whole and bool(result.get("eval"))
    damaged = damaged_checkpoints(folder)
    config = stored_config(folder, registry, overrides)

    with Experiment.of(config, folder) as experiment:
        setup, problems = experiment.setup(), list(damaged.values())
        for models in experiment.model_folders(folder.export):
            problems += checksums.problems(models, config.export.targets(models, "policy"))
        receipt = Receipt(folder, setup, steps) if remember else None
        if receipt and not again and (earlier := receipt.read()):
            return earlier | {"is_old": True}
        log.info("Verifying %s", experiment.title)
        trainer = experiment.trainer
        left_out = tuple(f"plugins.{kind}=" for kind in BARE)
        changes = [it for it in setup_differences(manifest, setup) if not it["key"].startswith(left_out)]
        ours, unconfirmed = Trace(), set(folder.saved()) - damaged.keys()
        for _ in retrace(trainer, theirs, ours, goal["iteration"], watcher_for(goal["step"])):
            if trainer.steps in unconfirmed and not differs(folder.checkpoint(trainer.steps), trainer):
                unconfirmed.remove(trainer.steps)
        report = compare(theirs, ours)
        if not (report["parted"] or report["metrics"]):
            wrong = [step for step in sorted(unconfirmed) if is_concluded or step <= trainer.steps]
            problems += [
                f"{folder.checkpoint(step)} does not hold the weights of its step." for step in wrong
            ]
            if is_concluded:
                problems += check_outcome(experiment, folder, result)
        same = not (report["parted"] or report["metrics"] or problems)
        extent = {"steps": trainer.steps, "whole": whole, "problems": list(dict.fromkeys(problems))}
    report = {"same": same} | report | extent | {"setup": changes, "inexact": manifest["inexact"]}
    if receipt:
        receipt.note(report)
    return report


def retrace(trainer: Trainer, theirs: Trace, ours: Trace, last: int, watch: Watcher) -> Iterator[None]:
    """Train to iteration `last`, or to the first fingerprint that differs. It pauses between iterations."""
    started = time.perf_counter()
    while True:
        yield
        if recorded := theirs.fingerprints.get(trainer.iteration):
            ours.fingerprints[trainer.iteration] = trainer.fingerprints()
            if differing_parts(recorded, ours.fingerprints[trainer.iteration]):
                return
        if trainer.iteration >= last:
            return
        try:
            line = trainer.iterate()
        except Exception as error:
            raise RunError(f"training again failed after step {trainer.steps}: {describe(error)}") from error
        ours.metrics[trainer.iteration] = line
        watch(line | {"seconds": time.perf_counter() - started - trainer.backend.build_seconds})


def damaged_checkpoints(folder: RunFolder) -> dict[int, str]:
    damaged = {}
    for step in folder.saved():
        try:
            with suppress(FileNotFoundError):  # a run that is under way removes its old ones
                checkpoints.load(folder.checkpoint(step), torch.device("cpu"), lambda name: False)
        except DamagedError as error:
            damaged[step] = str(error)
    return damaged


def differs(checkpoint: Path, trainer: Trainer) -> bool:
    with suppress(FileNotFoundError):
        live = registered(trainer)
        saved = checkpoints.load(checkpoint, trainer.backend.device, live.__contains__)
        tensors = [saved[name] for name in live if isinstance(saved.get(name), torch.Tensor)]
        return fingerprints.digest("", tensors) != fingerprints.digest("", live.values())
    return False


def check_outcome(experiment: Experiment, folder: RunFolder, result: dict[str, Any]) -> list[str]:
    """A digest beside a file proves little about a stranger's run, so evaluate and export again.

    TorchScript's bytes depend on what its process has traced before, so only the ONNX can be compared.
    """
    trainer = experiment.trainer
    fingerprint = fingerprints.combine(trainer.fingerprints())
    exports, models = (
        experiment.config.export,
        [it / "policy.onnx" for it in experiment.model_folders(folder.export)],
    )
    if any(map(Path.exists, models)) or "onnx" in exports.options.formats:
        exports = parse_exports(exports.to_plain() | {"formats": ["onnx"]}, experiment.config.registry)
    else:
        exports = exports._replace(exporters=())
    with tempfile.TemporaryDirectory() as scratch:
        weights = list(map(state.capture, trainer.algorithms))
        score, _ = experiment.evaluate_and_export(weights, trainer.steps, fingerprint, exports, Path(scratch))
        wrong = [it for it in models if digest_of(it) != digest_of(scratch / it.relative_to(folder.export))]
    outcome = {"steps": trainer.steps, "fingerprint": fingerprint, "eval": score}
    problems = [
        f"{folder.result} gives {it['key']} as {it['a']}, but it is {it['b']}."
        for it in differences({key: result.get(key) for key in outcome}, outcome)
    ]
    for model in wrong:
        fault = "is not the file that exporting again gives" if model.is_file() else "is missing"
        problems.append(f"{model} {fault}.")
    if not folder.checkpoint(trainer.steps).exists():
        problems.append(f"{folder.checkpoint(trainer.steps)} is missing.")
    return problems


def digest_of(file: Path) -> str | None:
    return checksums.digest(file) if file.is_file() else None
