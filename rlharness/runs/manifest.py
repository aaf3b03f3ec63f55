"""What a run was made with."""

import os
import platform
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from rlharness.core.backend import Backend
from rlharness.core.files import publish
from rlharness.core.hooks import HARNESS, Entry
from rlharness.core.kinds import KINDS
from rlharness.core.settings import VARIABLES
from rlharness.core.sources import source_digests
from rlharness.runs import installation
from rlharness.runs.folder import FORMAT, RunFolder, write_json


def describe_setup(plugins: Sequence[Entry], sources: dict[str, str], backend: Backend) -> dict[str, Any]:
    """The code and platform. `sources` are the digests of what the environment runs beside its plugin."""
    packages = installation.installed()
    origins = [origin for entry in plugins if not KINDS[entry.kind].is_neutral for origin in entry.code]

    def describe_plugin(entry: Entry) -> dict[str, Any]:
        package = packages.get(installation.canonical(entry.package)) if entry.version else None
        origin = {"package": entry.package, "version": entry.version, "url": package and package.url}
        # Its code cannot change the bits, so it stays out of `source`, which a resume must find unchanged.
        apart = KINDS[entry.kind].is_neutral and entry.package != HARNESS
        digests = {"source": source_digests(entry.code)} if apart else {}
        return origin | {"module": entry.plugin.cls.__module__} | digests

    system = " ".join([platform.system(), *platform.libc_ver()]).strip()
    # The rest of the environment may hold secrets, and stays out.
    variables = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    return {
        "versions": {"python": platform.python_version()}
        | {name: it.version for name, it in packages.items()},
        "plugins": {f"{entry.kind}={entry.plugin.name}": describe_plugin(entry) for entry in plugins},
        "source": source_digests([HARNESS, *origins]) | sources,
        "platform": {"system": system, **backend.describe(), "variables": variables},
    }


def begin(folder: RunFolder, command: Sequence[str], setup: dict[str, Any]) -> dict[str, Any]:
    """Write the manifest of a new run, and the files that it refers to."""
    requirements = installation.requirements(installation.installed(), platform.python_version())
    publish(folder.requirements, requirements.encode())
    start = {"format": FORMAT, "command": list(command), "started": now(), "git": record_checkout(folder)}
    manifest = start | {"resumes": [], "inexact": [], "unresumable": None, "stopped": None} | setup
    write_json(folder.manifest, manifest)
    return manifest


def record_checkout(folder: RunFolder) -> dict[str, Any] | None:
    """The working directory's commit, if it has one. What is not committed goes into a file."""
    if not (commit := git("rev-parse", "HEAD")):
        return None
    if changes := git("diff", "HEAD", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative"):
        publish(folder.git_diff, changes)
    return {"commit": commit.decode().strip(), "diff": folder.git_diff.name if changes else None}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def git(*arguments: str) -> bytes:
    """Empty if there is no git, or the working directory is in no repository."""
    line = ["git", "--no-optional-locks", "-c", "diff.noprefix=false", *arguments]
    try:
        return subprocess.run(line, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return b""
