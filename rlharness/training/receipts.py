"""Remembers which runs have been verified, in the user's cache: a note in a run's folder could be forged."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.files import cache_folder, publish
from rlharness.export.checksums import digest
from rlharness.runs.folder import RunFolder, read_json


class Receipt:
    def __init__(self, folder: RunFolder, setup: dict[str, Any], steps: int | None) -> None:
        """It holds for as long as the run's files, and the code and platform here, stay the same."""
        files = sorted(filter(lambda path: path.is_file(), folder.path.rglob("*")))
        contents = {str(file.relative_to(folder.path)): digest(file) for file in files}
        key = hashlib.sha256(json.dumps([contents, setup, steps], default=str).encode()).hexdigest()
        self.file = cache_folder() / "verified" / f"{key}.json"

    def read(self) -> dict[str, Any]:
        with suppress(InputError):
            return read_json(self.file)
        return {}

    def note(self, report: dict[str, Any]) -> None:
        """A failure takes an earlier pass back."""
        self.file.unlink(missing_ok=True)
        with suppress(OSError):  # the run will just be verified again
            if report["same"]:
                publish(self.file, json.dumps(report, default=str).encode())
