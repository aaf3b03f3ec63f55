"""What passes between the server and a protocol."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from rlharness.core.card import Arrays

Headers = dict[bytes, bytes]
JSON = ((b"content-type", b"application/json"),)


class Reply(NamedTuple):
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...] = JSON
    status: int = 200


class Job(NamedTuple):
    """A request that has been read, and how to answer it."""

    inputs: Arrays
    rows: int
    reply: Callable[[Arrays], Reply]


class RefusedError(Exception):
    """For a status other than 400, which an InputError gets."""

    def __init__(self, status: int, message: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def as_json(content: Any) -> Reply:
    return Reply(msgspec.json.encode(content))
