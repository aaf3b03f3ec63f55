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


def problems(folder: Path) -> list[str]:
    lines = (
        (folder / NAME).read_text("utf-8-sig", "replace").splitlines() if (folder / NAME).is_file() else []
    )
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    found = digests(folder)
    faults = dict.fromkeys(found, f"has no digest in {NAME}") | dict.fromkeys(listed, "is missing")
    faults |= dict.fromkeys(found.keys() & listed.keys(), "does not match its recorded digest")
    return [
        f"{folder / name} {faults[name]}." for name in sorted(faults) if listed.get(name) != found.get(name)
    ]
