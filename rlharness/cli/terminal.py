"""Prints text that may come from a stranger's folder, and so must not steer the terminal."""

import sys
from collections.abc import Iterable


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)))


def show_error(error: object) -> None:
    print(*map(printable, f"error: {error}".split("\n")), sep="\n", file=sys.stderr)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
