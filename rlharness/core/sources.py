"""The source code that a run depends on."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path


def source_files(modules: Iterable[str]) -> dict[str, str]:
    """The file of each imported module, and of the top-level package that it is part of."""
    names = sorted({part for module in modules for part in (module, module.partition(".")[0])})
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in names}
    return {name: file for name, file in files.items() if file and Path(file).is_file()}


def source_digest(file: Path) -> str:
    """A package's `__init__.py` stands for all the Python files below it."""
    files = sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]
    # Line ends depend on how git checked a file out.
    contents = [one.read_bytes().replace(b"\r\n", b"\n") for one in files if one.is_file()]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()
