"""The endpoint for people with curl: an observation in, an action out."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from rlharness.core.card import Arrays, Card, carried
from rlharness.core.errors import InputError
from rlharness.serving.json_arrays import JsonArray, decode, encodable
from rlharness.serving.messages import Headers, Job, Reply, as_json
from rlharness.serving.model import Model
from rlharness.serving.steps import Step, action_of, by_input, complete

OBJECT = msgspec.json.Decoder(dict[str, Raw])
NULL = Raw(b"null")
NOISE = np.random.default_rng()


def read(model: Model, headers: Headers, body: bytes) -> Job:
    try:
        request = decode(OBJECT, body, model.card)
    except InputError as error:
        raise InputError(f'{error} Send an object such as {{"obs": [0.1, 0.2]}}.') from None
    nulls = [key for key, value in request.items() if value == NULL]
    if model.card.has_memory and "state" in nulls:  # as a client's variable is before the first answer
        request.setdefault("is_first", Raw(b"true"))
    # So that one client serves for agents with and without memory or masks.
    for key in {*nulls, *["is_first"] * ("is_first" not in model.signature.ports)}:
        request.pop(key, None)
    given = {name: JsonArray(name[:100], raw) for name, raw in by_input(model.card, request, unfold).items()}
    step = complete(model.signature, given, {}, NOISE)
    return Job(step.inputs, step.rows, lambda outputs: reply(model.card, step, outputs))


def unfold(name: str, value: Raw, keys: list[str]) -> Mapping[Any, Any]:
    is_tuple = keys == list(map(str, range(len(keys))))
    try:
        if is_tuple and memoryview(value)[:1] == b"[":
            return dict(
                enumerate(msgspec.json.decode(value, type=tuple.__class_getitem__((Raw,) * len(keys))))
            )
        return OBJECT.decode(value)
    except ValueError:
        form = f"a list of {len(keys)} parts" if is_tuple else f"an object with the keys {', '.join(keys)}"
        raise InputError(f"{name} must be {form}.") from None


def reply(card: Card, step: Step, outputs: Arrays) -> Reply:
    values = {name: encodable(step.unbatched(array)) for name, array in outputs.items()}
    if not card.is_of_an_agent:
        return as_json(values | {"action": action_of(card, values)})
    answer = {"action": action_of(card, values)} if card.action else {}
    answer |= {
        name: it for name, it in values.items() if name.partition(".")[0] not in ("actions", "next_state")
    }
    state = {name.removeprefix("state."): value for name, value in carried(values).items()}
    return as_json(answer | {"state": state} if state else answer)
