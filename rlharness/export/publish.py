"""Writes each model file, loads it back, and publishes it only if it acts as evaluation did."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch

from rlharness.core.agent import Agent
from rlharness.core.errors import describe
from rlharness.core.files import published
from rlharness.core.tree import Batch
from rlharness.export import checksums
from rlharness.export.formats import FORMATS, Format
from rlharness.export.policy import Policy
from rlharness.export.roundtrip import MismatchError, compare

FORMAT = 1


def export(agent: Agent, sample: Batch, origin: dict[str, str], folder: Path) -> dict[str, dict[str, Any]]:
    """Fill a run's export folder. Returns the check of each format."""
    checks = {}
    for name, format in FORMATS.items():
        checks[name] = export_file(agent, sample, origin, format, folder / format.file)
        if not checks[name]["passed"]:
            (folder / format.file).unlink(missing_ok=True)  # from an earlier try
    checksums.write(folder)
    return checks


def export_file(
    agent: Agent, sample: Batch, origin: dict[str, str], format: Format, path: Path
) -> dict[str, Any]:
    """Returns the check. `origin` goes into the file's metadata."""
    policy = Policy(agent, sample)
    lists = {
        "inputs": policy.inputs,
        "outputs": policy.outputs,
        "wrappers": map(json.loads, agent.task.wrappers),
    }
    facts = {"format": str(FORMAT)} | origin | {key: json.dumps(list(items)) for key, items in lists.items()}
    try:
        # The tracers warn that they are deprecated, and of branches, which the comparison is there to catch.
        with torch.no_grad(), warnings.catch_warnings(action="ignore"), published(path) as draft:
            draft.write_bytes(format.write(policy, {f"rlharness.{key}": text for key, text in facts.items()}))
            return {"passed": True, "max_error": compare(format.load(draft), sample, agent)}
    except Exception as error:
        size = error.error if isinstance(error, MismatchError) else None
        return {"passed": False, "max_error": size, "reason": describe(error)[:500]}
