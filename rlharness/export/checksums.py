"""The digests of a folder's model files, in the format that `sha256sum --check` reads."""

import hashlib
from pathlib import Path

from rlharness.core.files import publish

NAME = "SHA256SUMS"


def digests(folder: Path) -> dict[str, str]:
    files = sorted(file for file in folder.glob("policy.*") if file.is_file())
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def write(folder: Path) -> None:
    publish(
        folder / NAME, "".join(f"{digest}  {name}\n" for name, digest in digests(folder).items()).encode()
    )


def read(folder: Path) -> dict[str, str]:
    text = (folder / NAME).read_text("utf-8-sig", "replace") if (folder / NAME).is_file() else ""
    return {name: digest for digest, _, name in (line.partition("  ") for line in text.splitlines())}


def problems(folder: Path) -> list[str]:
    listed, found, faults = read(folder), digests(folder), []
    for name in sorted(listed.keys() | found.keys()):
        if name not in found:
            faults.append(f"{folder / name} is missing.")
        elif name not in listed:
            faults.append(f"{folder / name} has no digest in {NAME}.")
        elif listed[name] != found[name]:
            faults.append(f"{folder / name} does not match its recorded digest.")
    return faults
