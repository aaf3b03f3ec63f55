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
    """Returns the check of each format. `origin` goes into the files' metadata."""
    policy = Policy(agent, sample)
    names = {"inputs": json.dumps(list(policy.inputs)), "outputs": json.dumps(list(policy.outputs))}
    metadata = {
        f"rlharness.{key}": value for key, value in ({"format": str(FORMAT)} | origin | names).items()
    }

    def check(format: Format) -> dict[str, Any]:
        try:
            with published(folder / format.file) as draft:
                draft.write_bytes(format.write(policy, metadata))
                return {"passed": True, "max_error": compare(format.load(draft), sample, agent.head)}
        except Exception as error:
            (folder / format.file).unlink(missing_ok=True)  # from an earlier try
            size = error.error if isinstance(error, MismatchError) else None
            return {"passed": False, "max_error": size, "reason": describe(error)[:500]}

    # The tracers warn that they are deprecated, and of branches, which the comparison is there to catch.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        checks = {name: check(format) for name, format in FORMATS.items()}
    checksums.write(folder)
    return checks
