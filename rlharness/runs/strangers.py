"""Keeps the code in a run folder from running. The folder may come from a stranger."""

import os
import sys
from pathlib import Path

from rlharness.runs.folder import SWEEP, RunFolder


class NothingHere:
    def find_spec(self, name: str, target: object = None) -> None:
        return None


def distrust(run: Path) -> Path:
    """Import nothing from a run or its sweep, wherever the working directory is. Returns its path."""
    folder, installation = run.expanduser().resolve(), Path(sys.prefix).resolve()
    outermost = folder.parent if (folder.parent / SWEEP).exists() else folder
    if not (RunFolder(outermost).manifest.exists() or (outermost / SWEEP).exists()):
        return run

    def is_inside(entry: str | Path) -> bool:
        place = Path(entry).resolve()
        return place.is_relative_to(outermost) and not place.is_relative_to(installation)

    def hook(entry: str) -> NothingHere:
        if is_inside(entry):
            return NothingHere()
        raise ImportError  # leaves the entry to the usual hooks

    sys.path[:] = [entry for entry in sys.path if not is_inside(entry)]  # entry points are found by this
    sys.path_hooks.insert(0, hook)  # and a namespace package could reach the folder from above
    sys.path_importer_cache.clear()
    if not is_inside(Path.cwd()):
        return run.expanduser()
    os.chdir(outermost.parent)  # compilers and launchers start Python, which imports from where it starts
    return folder
