"""Arrays in JSON. Large ones go in pieces, because a thread holds the interpreter for a whole call."""

import codecs
import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rlharness.core.card import Card, Port
from rlharness.core.errors import InputError
from rlharness.serving.signature import Shape, cast, not_finite

MAX_DEPTH, MAX_KEYS = 32, 1000
PIECE = 2**15  # bytes that are read, or numbers that are written, in one call
NOT_MARKS = bytes(set(range(256)) - set(b'[],{"'))
FLOATS, NUMBERS = msgspec.json.Decoder(list[float]), msgspec.json.Decoder(list[int | float | bool])


def decode(decoder: msgspec.json.Decoder[Any], body: bytes, card: Card) -> Any:
    """Python writes NaN and Infinity, which JSON lacks. They are let in, so that their input can be named."""
    if body.count(b":") > (most := MAX_KEYS + 8 * (len(card.inputs) + len(card.outputs))):
        raise InputError(f"the body has more than {most:,} keys.")
    try:
        try:
            return decoder.decode(body)
        except msgspec.DecodeError:
            mended = (
                body.removeprefix(codecs.BOM_UTF8).replace(b"NaN", b"1e999").replace(b"Infinity", b"1e999")
            )
            return decoder.decode(mended)
    except RecursionError:
        raise InputError(f"the body is nested too deeply. An input may have {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise InputError(f"the body is not the JSON that is expected: {str(error)[:300]}.") from None


class JsonArray:
    """A number, or nested lists of them. Its shape is known from its punctuation, before any is read."""

    def __init__(self, name: str, raw: msgspec.Raw) -> None:
        self.text = bytes(raw)
        self.shape = shape_of(name, self.text.translate(None, NOT_MARKS))

    def read(self, port: Port) -> np.ndarray:
        decoder = FLOATS if port.dtype.startswith("float") else NUMBERS
        try:
            parts = [cast(np.array(decoder.decode(b"[%b]" % it)), port) for it in pieces(self.text)]
        except msgspec.DecodeError as error:
            if "out of range" in str(error):
                raise not_finite(port.name) from None
            raise InputError(f"{port.name} must hold only numbers, and no empty list.") from None
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if values.size != math.prod(self.shape):
            raise InputError(f"{port.name} holds an empty list.")
        return values


def shape_of(name: str, marks: bytes) -> Shape:
    """The first list at each level gives a size. All the brackets and commas must then follow from those."""
    if (depth := len(marks) - len(marks.lstrip(b"["))) > MAX_DEPTH:
        raise InputError(f"{name} is nested more than {MAX_DEPTH} levels deep.")
    shape: Shape = ()
    expected = b""
    for level in range(1, depth + 1):
        length = marks.find(b"]" * level) + level - (depth - level)
        size = (length - 1) // (len(expected) + 1)
        shape, expected = (size, *shape), b"[%b%b]" % ((expected + b",") * (size - 1), expected)
    if expected != marks:
        raise InputError(f"{name} must be numbers, in lists of equal length at each level.")
    return shape


def pieces(text: bytes) -> Iterator[bytes]:
    start = 0
    while (end := text.find(b",", start + PIECE)) >= 0:
        yield text[start:end].translate(None, b"[]")
        start = end + 1
    yield text[start:].translate(None, b"[]")


def encodable(array: np.ndarray) -> Any:
    """For `msgspec.json.encode`, in the array's own shape."""
    if array.size <= PIECE:
        return array.tolist()
    rows = max(1, PIECE * len(array) // array.size)
    blocks = (msgspec.json.encode(array[at : at + rows].tolist())[1:-1] for at in range(0, len(array), rows))
    return msgspec.Raw(b"[%b]" % b",".join(blocks))
