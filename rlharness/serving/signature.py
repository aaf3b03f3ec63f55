"""Holds inputs against a card. A graph would answer most wrong ones as if nothing were amiss."""

from collections.abc import Mapping

import numpy as np

from rlharness.core.card import Arrays, Card, Port
from rlharness.core.errors import InputError, suggest

Shape = tuple[int, ...]


class Signature:
    def __init__(self, card: Card, max_rows: int | None = None) -> None:
        self.card, self.max_rows = card, max_rows
        self.ports = {port.name: port for port in card.inputs}
        self.floats = [port.name for port in card.inputs if port.dtype.startswith("float")]
        self.ranges = {port.name: port.bounds() for port in card.inputs if port.is_discrete}
        self.starts = np.cumsum([0, *card.choices[:-1]])

    def port(self, name: str) -> Port:
        if name not in self.ports:
            raise InputError(f"{name[:100]} is not an input. {suggest(name[:100], self.ports)}")
        return self.ports[name]

    def rows(self, shapes: Mapping[str, Shape], added: Mapping[str, bool] | None = None) -> int:
        """The size of the batch, if all inputs are there and have shapes that fit.

        `added` marks those whose batch axis the user did not give, and would not know in a message.
        """
        sizes: dict[str, tuple[int, str]] = {}
        for name, port in self.ports.items():
            if (shape := shapes.get(name)) is None:
                raise InputError(f"{name} is missing. It is {port.form}. {port.about}".rstrip())
            if len(shape) != len(port.shape):
                raise misfit(port, shape)
            for size, wanted in zip(shape, port.shape, strict=True):
                if size != wanted:
                    if not isinstance(wanted, str) or size < 1:
                        raise misfit(port, shape[(added or {}).get(name, 0) :])
                    if (other := sizes.setdefault(wanted, (size, name)))[0] != size:
                        raise InputError(f"{name} has a {wanted} of {size}, but {other[1]} of {other[0]}.")
        rows, name = next(iter(sizes.values()), (1, ""))
        if self.max_rows and rows > self.max_rows:
            raise InputError(f"{name} has {rows:,} rows, but a request may have at most {self.max_rows:,}.")
        return rows

    def expect_values(self, inputs: Arrays) -> None:
        for name in self.floats:
            if not is_finite(inputs[name]):
                raise not_finite(name)
        for name, (low, high) in self.ranges.items():
            if (outside := (inputs[name] < low) | (inputs[name] > high)).any():
                at = np.unravel_index(outside.argmax(), outside.shape)
                allowed = f"{low[at[1:]]} to {high[at[1:]]}"
                raise InputError(f"{name} holds {inputs[name][at]}, where its space allows {allowed}.")
        legal: np.ndarray | bool = True
        for names in self.card.masks:
            flags = [inputs[name].reshape(len(inputs[name]), -1) for name in names]
            legal = legal & (np.concatenate(flags, 1) != 0)
            if not (allowed_rows := np.logical_or.reduceat(legal, self.starts, 1).all(1)).all():
                raise InputError(f"{' with '.join(names)} allows no action in row {allowed_rows.argmin()}.")


def is_finite(array: np.ndarray) -> bool:
    return b"\0" not in np.isfinite(array).tobytes()  # for one row, a third of the time of .all()


def not_finite(name: str) -> InputError:
    return InputError(f"{name} holds NaN, infinity, or a number that is too large for its dtype.")


def misfit(port: Port, shape: Shape) -> InputError:
    return InputError(f"{port.name} has shape {list(shape)}, but must be {port.form}.")


def cast(given: np.ndarray, port: Port) -> np.ndarray:
    """In the port's dtype. Only a float may be rounded."""
    if given.dtype.kind not in "biuf":
        raise InputError(f"{port.name} must hold numbers that fit {port.dtype}.")
    with np.errstate(all="ignore"):
        array = given.astype(port.dtype)
    if array.dtype.kind != "f" and (changed := array != given).any():
        raise InputError(f"{port.name} holds {given[changed][0]}, which is no {port.dtype}.")
    return array
