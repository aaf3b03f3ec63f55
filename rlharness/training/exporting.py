"""Exports an algorithm's agent: at the end of a run, from a stored run, or as it is now."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rlharness.config.exports import Exports, aimed_at, parse_exports
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError
from rlharness.core.registry import Registry
from rlharness.core.streams import Streams, preserved_globals
from rlharness.core.tree import Batch
from rlharness.export import checksums
from rlharness.export.agents import policy_for, subject_of
from rlharness.export.describe import origin_of
from rlharness.export.policy import Policy
from rlharness.export.publish import Outcome, export
from rlharness.runs import checkpoints, fingerprints, record
from rlharness.runs.folder import RunFolder
from rlharness.runs.task import place_of, read_tasks
from rlharness.training.assembly import build_evaluator
from rlharness.training.rehearsal import rehearse
from rlharness.training.stored import Checkpoint, choose_step, stored_config, warn_of_other_classes


def export_agent(
    algorithm: Algorithm,
    sample: Batch | None,
    exports: Exports,
    origin: Mapping[str, Any],
    path: Path,
    part: str = Policy.stem,
    label: str = "",
) -> Outcome:
    """`algorithm` is a copy on the CPU, and `sample` is from its evaluation. `label` ends a file's name."""
    policy = policy_for(algorithm.eval(), part, exports.options.stochastic)
    with preserved_globals():
        Streams(0).seed_globals("export")
        subject = subject_of(policy, rehearse(algorithm, sample), exports.options.batch_size, origin)
        outcome = export(subject, exports.targets(path, policy.stem + label))
    prefix = f"{name}/" if (name := algorithm.agent.task.policy) else ""
    return outcome._replace(checks={prefix + key: check for key, check in outcome.checks.items()})


def export_run(
    path: Path,
    registry: Registry,
    out: Path | None,
    which: Checkpoint,
    part: str,
    changes: Mapping[str, Any],
    policy: str | None = None,
) -> Outcome:
    """In the run's own folder, a file's name says how it departs from the one that the run wrote.

    Without a `policy`, each of several gets a folder of its own.
    """
    folder = RunFolder.open(path)
    tasks = read_tasks(folder)
    own = {folder.export.resolve() / name for name in ("", *(task.policy for task in tasks))}
    if out and {out.resolve(), out.resolve().parent} & own:
        raise InputError(
            f"{out} would replace the run's own files. Leave it out, and they get names of their own."
        )
    config, result = stored_config(folder, registry), record.read_result(folder)
    registry = config.registry
    before = parse_exports({}, registry).to_plain() | config.export.to_plain()
    before["formats"] = before["formats"] or ["onnx"]
    exports = parse_exports(before | (aimed_at(out, changes, registry) if out else dict(changes)), registry)
    if not exports.exporters:
        raise InputError("export.formats is empty, so there is nothing to write.")
    is_one_file = out is not None and out in exports.targets(out, "")
    places = [place_of(policy, tasks)] if policy is not None or is_one_file else range(len(tasks))
    warn_of_other_classes(folder, config)
    with ExitStack() as stack:
        if out is None:
            stack.enter_context(folder.locked())
        stack.enter_context(preserved_globals())
        step, evaluator = choose_step(folder, config, which), build_evaluator(config, tasks)
        samples = evaluator.evaluate(checkpoints.load_algorithms(folder.checkpoint(step))).samples
        lines = record.read_trace(folder).fingerprints
        origin = origin_of(config.to_plain()) | {"step": step}
        origin["fingerprint"] = fingerprints.combine(lines[max(lines)]) if lines else ""
        departures = {"step": step} if not result.get("eval") or step != result.get("steps") else {}
        departures |= {
            key: it
            for key, it in exports.to_plain().items()
            if key != "formats" and it != before.get(key, it)
        }
        label = "".join(f"-{key}" + f"-{it}".lower() * (it is not True) for key, it in departures.items())
        label = "" if out else re.sub(r"[^\w-]", "_", label)
        stack.enter_context(evaluator.arena.backend.activated())
        whole = Outcome({}, [], [], step)
        for place in places:
            target = out if out and len(places) == 1 else (out or folder.export) / tasks[place].policy
            one = export_agent(
                evaluator.algorithms[place], samples[place], exports, origin, target, part, label
            )
            if out is None:
                checksums.add(target, one.files + one.references)
            whole = Outcome(
                whole.checks | one.checks, whole.files + one.files, whole.references + one.references, step
            )
    return whole
