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
NOISE = np.random.default_rng()


def read(model: Model, headers: Headers, body: bytes) -> Job:
    try:
        request = decode(OBJECT, body)
    except InputError as error:
        raise InputError(f'{error} Send an object such as {{"obs": [0.1, 0.2]}}.') from None
    if request.get("state") == Raw(b"null"):  # as a client's variable is before the first answer
        del request["state"]
        if "is_first" in model.signature.ports:
            request.setdefault("is_first", Raw(b"true"))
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
    answer = {"action": action_of(card, values)} if card.action or card.format is None else {}
    if state := carried(values):
        answer["state"] = {name.removeprefix("state."): value for name, value in state.items()}
    taken = ("actions", "next_state") if card.format else ()
    return as_json({name: it for name, it in values.items() if name.partition(".")[0] not in taken} | answer)
