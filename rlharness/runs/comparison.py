"""Where two runs parted, and what differs in how they were made."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlharness.runs import record
from rlharness.runs.folder import RunFolder
from rlharness.runs.logs import Line
from rlharness.runs.record import COLLECTED, PARTS, Trace

# The packages whose version can change the bits of training. Plugins are covered by their source.
DECISIVE = ("python", "torch", "numpy", "gymnasium", "mujoco", "box2d", "ale-py", "pettingzoo", "triton")


def diff(first: Path, second: Path) -> dict[str, Any]:
    folders = RunFolder.open(first), RunFolder.open(second)
    a, b = map(record.read_trace, folders)
    manifests = [record.read_manifest(folder) for folder in folders]
    report = compare(a, b)
    ends = [a.last()["step"], b.last()["step"]]
    return report | {
        "same": report["agree_to_step"] is not None
        and ends[0] == ends[1]
        and not (report["parted"] or report["metrics"]),
        "steps": ends,
        "config": differences(*map(record.read_config, folders)),
        "setup": [it for it in setup_differences(*manifests) if not it["key"].startswith("config.")],
        "inexact": [reason for manifest in manifests for reason in manifest["inexact"]],
    }


def compare(a: Trace, b: Trace) -> dict[str, Any]:
    """The first fingerprints and the first metrics that differ, over the iterations that both have."""
    agreed: Line | None = None
    parted = None
    for iteration in sorted(a.fingerprints.keys() & b.fingerprints.keys()):
        line = a.fingerprints[iteration]
        if parts := differing_parts(line, b.fingerprints[iteration]):
            parted = parting(agreed, line, parts)
            break
        agreed = line
    metrics = None
    for iteration in range(1, min(a.last()["iteration"], b.last()["iteration"]) + 1):
        lines = [trace.metrics.get(iteration, {}) for trace in (a, b)]
        if found := differences(*map(repeatable, lines)):
            metrics = {"step": (lines[0] or lines[1])["step"], "keys": [one["key"] for one in found]}
            break
    return {"agree_to_step": agreed and agreed["step"], "parted": parted, "metrics": metrics}


def differing_parts(a: Line, b: Line) -> list[str]:
    return [part for part in PARTS if a.get(part) != b.get(part)]


def parting(agreed: Line | None, differing: Line, parts: list[str]) -> dict[str, Any]:
    """Within one iteration, collecting comes before learning. Over several, either may have come first."""
    is_one_iteration = agreed is None or differing["iteration"] == agreed["iteration"] + 1
    collected = [part for part in parts if part in COLLECTED]
    return {
        "after_step": agreed and agreed["step"],
        "by_step": differing["step"],
        "parts": parts,
        "first": (collected or parts) if is_one_iteration or not collected else None,
    }


def repeatable(metrics: Line) -> Line:
    """Without timings, and without evaluations, which are no part of the experiment."""
    return {key: value for key, value in metrics.items() if key != "seconds" and not key.startswith("eval_")}


def setup_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In code and platform. A package that only one side has installed is one that the run did not need."""
    shared = a["versions"].keys() & b["versions"].keys()
    sections = [
        name for name in ("config", "source", "plugins", "platform", "git") if name in a and name in b
    ]
    sides = [
        {name: side[name] for name in sections}
        | {"versions": {name: side["versions"][name] for name in shared}}
        for side in (a, b)
    ]
    return differences(*sides)


def may_change_bits(key: str) -> bool:
    section, _, name = key.partition(".")
    return section in ("config", "source", "platform") or (section == "versions" and name in DECISIVE)


def differences(a: Any, b: Any, *, key: str = "") -> list[dict[str, Any]]:
    if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
        return [] if a == b else [{"key": key, "a": a, "b": b}]
    names = sorted(a.keys() | b.keys(), key=str)
    return [
        one
        for name in names
        for one in differences(a.get(name), b.get(name), key=f"{key}.{name}".lstrip("."))
    ]
