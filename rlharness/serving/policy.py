"""A model file in this process, with its memory."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rlharness.core.card import Arrays, Port, carried
from rlharness.core.errors import InputError
from rlharness.serving.model import Model
from rlharness.serving.signature import cast
from rlharness.serving.steps import action_of, by_input, complete


class Policy:
    """Takes an ONNX file or a run folder. `seed` is for the noise of a stochastic file.

    After each `predict`, `outputs` holds all that the file returned.
    """

    def __init__(self, path: str | PathLike[str], seed: int | None = None, threads: int = 1) -> None:
        self._model, self._generator = Model(Path(path).expanduser(), threads), np.random.default_rng(seed)
        self.card = self._model.card
        self.outputs: Arrays = {}
        self.reset()

    def reset(self, rows: Any = None, info: Mapping[str, Any] | None = None) -> None:
        """Begin new episodes: in all rows, or in those that `rows` gives by flags or by indices.

        `info` is as the environment's reset gives it, with an entry for each row of the whole batch.
        """
        given = self._leaves({"info": info or {}})
        if rows is None:
            self._info: dict[str, Given] = given
            self._kept: Arrays = {}  # the inputs of the next step that come from the last
        elif not self._kept:
            self._info |= given
        elif np.size(rows):
            rows = np.asarray(rows)
            if rows.dtype != bool and len(np.unique(rows)) != rows.size:
                raise InputError(f"rows must be booleans, or indices without repeats, not {rows}.")
            kept = {name: array.copy() for name, array in self._kept.items()}
            new = {name: it.read(self._model.signature.port(name)) for name, it in given.items()}
            try:
                for name in kept.keys() & {*new, "is_first"}:
                    kept[name][rows] = np.broadcast_to(new.get(name, True), kept[name].shape)[rows]
            except (IndexError, ValueError) as error:
                raise InputError(f"rows and info must fit the batch of the last step: {error}") from error
            self._kept = kept

    def predict(self, obs: Any, action_mask: Any = None, **others: Any) -> Any:
        """The action for one observation, or for a batch. `others` are any further inputs, by name."""
        if isinstance(action_mask, tuple) and np.ndim(action_mask[0]):  # one for each part of the action
            action_mask = np.concatenate(action_mask, -1)
        named = others | ({} if action_mask is None else {"action_mask": action_mask})
        given = self._leaves({"obs": obs}) | self._leaves(named, strict=True)
        known = self._kept
        if not known:
            given = self._info | given
            if "is_first" in self._model.signature.ports:
                given.setdefault("is_first", Given("is_first", True))
        step = complete(self._model.signature, given, known, self._generator)
        outputs = self._model.run(step.inputs)
        self._kept = {name: step.inputs[name] for name in step.inputs if name.startswith("info.")}
        if state := carried(outputs):
            self._kept |= state | {"is_first": np.zeros(step.rows, bool)}
        self.outputs = {name: step.unbatched(array) for name, array in outputs.items()}
        # Gymnasium wants a number for Discrete, and an array for all else.
        numbers = {it.name for it in self.card.outputs if it.space in ("", "Discrete")}
        return action_of(
            self.card, {name: it[()] if name in numbers else it for name, it in self.outputs.items()}
        )

    def _leaves(self, given: Mapping[str, Any], strict: bool = False) -> dict[str, "Given"]:
        """An observation or an info may well hold more than the file takes."""
        leaves, ports = by_input(self.card, given, unfold), self._model.signature.ports
        return {name: Given(name, value) for name, value in leaves.items() if strict or name in ports}


class Given:
    def __init__(self, name: str, value: Any) -> None:
        try:
            self.array = np.array(value)
        except ValueError as error:
            raise InputError(f"{name} must be an array of numbers.") from error
        self.shape = self.array.shape

    def read(self, port: Port) -> np.ndarray:
        return cast(self.array, port)


def unfold(name: str, value: Any, keys: list[str]) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | tuple | list):
        raise InputError(f"{name} must be a dict or a tuple, with the parts {', '.join(keys)}.")
    return value if isinstance(value, Mapping) else dict(enumerate(value))
