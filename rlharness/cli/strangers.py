"""Keeps the code in a run folder from running. The folder may come from a stranger."""

import os
import sys
from pathlib import Path


class NothingHere:
    def find_spec(self, name: str, target: object = None) -> None:
        return None


def distrust(run: Path) -> Path:
    """Import nothing from `run`, even if it is the working directory or lies below it. Returns its path."""
    folder, installation = run.expanduser().resolve(), Path(sys.prefix).resolve()
    if not (folder / "manifest.json").exists():
        return run

    def is_inside(entry: str | Path) -> bool:
        place = Path(entry).resolve()
        return place.is_relative_to(folder) and not place.is_relative_to(installation)

    def hook(entry: str) -> NothingHere:
        if is_inside(entry):
            return NothingHere()
        raise ImportError  # leaves the entry to the usual hooks

    sys.path[:] = [entry for entry in sys.path if not is_inside(entry)]  # entry points are found by this
    sys.path_hooks.insert(0, hook)  # and a namespace package could reach the folder from above
    sys.path_importer_cache.clear()
    if not is_inside(Path.cwd()):
        return run.expanduser()
    os.chdir(folder.parent)  # the compiler starts Python processes, which import from where they start
    return folder
