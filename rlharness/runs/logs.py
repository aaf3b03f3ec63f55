"""Files with one JSON object a line, each of which belongs to an iteration."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from rlharness.core.errors import InputError

Line: TypeAlias = dict[str, Any]


class Log:
    def __init__(self, path: Path) -> None:
        self.file = path.open("ab")

    def write(self, line: Line) -> None:
        self.file.write(json.dumps(line).encode() + b"\n")
        self.file.flush()

    def sync(self) -> None:
        os.fsync(self.file.fileno())

    def close(self) -> None:
        self.file.close()


def scan(path: Path) -> Iterator[tuple[Line, int]]:
    """Each line, and the offset at which it ends. A last line that was cut off does not count."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            if not text.endswith(b"\n"):
                return
            try:
                line = json.loads(text)
                if not all(isinstance(line[key], int) for key in ("step", "iteration")):
                    raise TypeError
            except (ValueError, TypeError, KeyError, RecursionError) as error:
                raise InputError(f"{path} is damaged at line {number}.") from error
            yield line, file.tell()


def read(path: Path) -> Iterator[Line]:
    return (line for line, _ in scan(path))


def last_step(path: Path) -> int:
    """Of a file that is being written, without reading it all. 0 if it has no line."""
    with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**14))
        return int(json.loads(file.read().split(b"\n")[-2])["step"])
    return 0


def end_of(path: Path, iteration: int) -> int:
    """The offset at which the lines up to `iteration` end. What follows may be in any state."""
    end = 0
    for line, offset in scan(path):
        if line["iteration"] <= iteration:
            end = offset
        if line["iteration"] >= iteration:
            break
    return end
