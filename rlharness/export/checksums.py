"""The digests of a folder's model files, in the format that `sha256sum --check` reads."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from rlharness.core.files import publish

NAME = "SHA256SUMS"


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def add(folder: Path, files: Iterable[Path]) -> None:
    """The other files keep the digests that they had, so that a change in one still shows."""
    listed = {name: it for name, it in read(folder).items() if name in present(folder)}
    listed |= {file.name: digest(file) for file in files}
    publish(folder / NAME, "".join(f"{listed[name]}  {name}\n" for name in sorted(listed)).encode())


def present(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("*") if file.is_file()}


def read(folder: Path) -> dict[str, str]:
    text = (folder / NAME).read_text("utf-8-sig", "replace") if (folder / NAME).is_file() else ""
    return {name: digest for digest, _, name in (line.partition("  ") for line in text.splitlines())}


def problems(folder: Path, needed: Iterable[Path], others: bool = True) -> list[str]:
    """With `others`, also of any file that is listed and still there, or that is named like a policy."""
    listed, found, faults = read(folder), present(folder), []
    names = {file.name for file in needed} & (found | listed.keys())
    if others:
        names |= {name for name in found if name in listed or name.startswith("policy.")}
    for name in sorted(names):
        if name not in found:
            faults.append(f"{folder / name} is missing.")
        elif name not in listed:
            faults.append(f"{folder / name} has no digest in {NAME}.")
        elif listed[name] != digest(folder / name):
            faults.append(f"{folder / name} does not match its recorded digest.")
    return faults
