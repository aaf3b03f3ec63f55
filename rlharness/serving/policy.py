"""A model file in this process, with its memory."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rlharness.core.card import Arrays, Port, carried, is_state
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
        """The action for one observation, or for a batch. `others` are further inputs, by name."""
        if isinstance(action_mask, tuple) and np.ndim(action_mask[0]):  # one for each part of the action
            action_mask = np.concatenate(action_mask, -1)
        named = others | ({} if action_mask is None else {"action_mask": action_mask})
        given = self._observed(obs) | self._leaves(named, strict=True)
        if not self._kept:
            given = self._info | given
            if self.card.has_memory and not any(map(is_state, given)):
                given.setdefault("is_first", Given("is_first", True))
        step = complete(self._model.signature, given, self._kept, self._generator)
        outputs = self._model.run(step.inputs)
        if self.card.is_of_an_agent:
            self._kept = {name: step.inputs[name] for name in step.inputs if name.startswith("info.")}
        if self.card.has_memory:
            self._kept |= carried(outputs) | {"is_first": np.zeros(step.rows, bool)}
        self.outputs = {name: step.unbatched(array) for name, array in outputs.items()}
        # Gymnasium wants a number for Discrete, and an array for all else.
        numbers = {it.name for it in self.card.outputs if it.space in ("", "Discrete")}
        return action_of(
            self.card, {name: it[()] if name in numbers else it for name, it in self.outputs.items()}
        )

    def _observed(self, obs: Any) -> dict[str, "Given"]:
        if isinstance(obs, Mapping) and not self.card.is_of_an_agent:
            return self._leaves(obs, strict=True)
        is_nested = self.card.inputs[0].name.startswith("obs.")
        if (
            is_nested and isinstance(obs, list) and obs and isinstance(obs[0], Mapping | tuple)
        ):  # a list of rows
            rows = [self._leaves({"obs": row}) for row in obs]
            return {name: Given(name, [row[name].array for row in rows if name in row]) for name in rows[0]}
        return self._leaves({"obs": obs})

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
    if isinstance(value, Mapping):
        return value
    if not isinstance(value, tuple | list) or len(value) != len(keys):
        raise InputError(f"{name} must be a dict or a tuple, with the parts {', '.join(keys)}.")
    return dict(enumerate(value))
