"""One step as people give and take it: nested, with or without a batch axis, and the obvious left out."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlharness.core.card import Arrays, Card, Port, is_state
from rlharness.core.errors import InputError
from rlharness.serving.signature import Shape, Signature


class Values(Protocol):
    shape: Shape

    def read(self, port: Port) -> np.ndarray: ...


class Step(NamedTuple):
    inputs: Arrays
    rows: int
    is_single: bool

    def unbatched(self, array: np.ndarray) -> np.ndarray:
        return array[0, ...] if self.is_single and array.shape[:1] == (1,) else array


def by_input(
    card: Card,
    given: Mapping[Any, Any],
    unfold: Callable[[str, Any, list[str]], Mapping[Any, Any]],
    at: str = "",
) -> dict[str, Any]:
    """The leaves by dotted name. `unfold` gets a name, its value, and the keys that are expected in that."""
    names, leaves = [port.name for port in card.inputs], dict[str, Any]()
    for key, value in given.items():
        name = f"{at}{key}"
        if name == "obs" and not card.is_of_an_agent and len(names) == 1:
            name = names[0]
        below = [it[len(name) + 1 :].partition(".")[0] for it in names if it.startswith(f"{name}.")]
        if below and name not in names:
            leaves |= by_input(card, unfold(name, value, list(dict.fromkeys(below))), unfold, f"{name}.")
        else:
            leaves[name] = value
    return leaves


def complete(
    signature: Signature, given: Mapping[str, Values], known: Arrays, generator: np.random.Generator
) -> Step:
    """`known` inputs have a batch axis. Noise is drawn, and a state is needed only within an episode."""
    ports = {name: signature.port(name) for name in given}
    lacks_axis = {name: len(given[name].shape) == len(ports[name].shape) - 1 for name in given}
    shapes = {name: (1,) * lacks_axis[name] + values.shape for name, values in given.items()}
    first = signature.card.inputs[0].name
    rows = (*shapes.get(first, ()), 1)[0]
    has_memory = signature.card.has_memory
    checked = {name: array.shape for name, array in known.items()} | shapes
    if has_memory and lacks_axis.get("is_first"):  # one flag for all rows
        checked["is_first"] = (rows,)
    absent = [port for port in signature.card.inputs if port.name not in checked]
    implied = [
        it for it in absent if it.noise or (has_memory and (is_state(it.name) or it.name == "is_first"))
    ]
    signature.rows(checked | {port.name: port.sized(rows) for port in implied}, lacks_axis)

    inputs = known | {name: values.read(ports[name]).reshape(shapes[name]) for name, values in given.items()}
    if has_memory and "is_first" in given:
        inputs["is_first"] = np.resize(inputs["is_first"], rows)
    inputs |= {it.name: it.draw(rows, generator) if it.noise else it.zeros(rows) for it in implied}
    if (lost := [port.name for port in implied if is_state(port.name)]) and not inputs["is_first"].all():
        raise InputError(
            f"{lost[0]} is missing. Send the state of the last answer, or is_first: true to start an episode."
        )
    return Step(inputs, rows, lacks_axis.get(first, False))


def action_of(card: Card, outputs: Mapping[str, Any]) -> Any:
    """In the dicts and tuples of the action space."""

    def filled(names: Any) -> Any:
        if isinstance(names, dict):
            return {key: filled(item) for key, item in names.items()}
        return tuple(map(filled, names)) if isinstance(names, list) else outputs[names]

    return filled(card.action_outputs)
