"""An ONNX file that answers only inputs that make sense."""

import math
import time
from pathlib import Path

import numpy as np

from rlharness.core.card import Arrays
from rlharness.core.errors import InputError, describe
from rlharness.serving.files import model_file, model_name, open_onnx, opening
from rlharness.serving.signature import Signature, is_finite
from rlharness.serving.steps import action_of


class Model:
    """`row_seconds` is about what one row takes, or infinite if that is not known."""

    def __init__(self, path: Path, threads: int = 1, name: str = "") -> None:
        self.name = name or model_name(path)
        with opening(file := model_file(path)):
            self.session, self.card = open_onnx(file, threads)
            self.signature = Signature(self.card)
            self.outputs = [port.name for port in self.card.outputs]
            self.floats = [port.name for port in self.card.outputs if port.dtype.startswith("float")]
            self.row_seconds = self.try_out()

    def try_out(self) -> float:
        """A file from elsewhere may have rules that it does not state, and so may fail."""
        free = {size for port in self.card.inputs for size in port.shape if isinstance(size, str)}
        if len(free) > 1:
            return math.inf
        try:
            action_of(self.card, self.run(self.card.example()))
            return min(self.seconds(self.card.example()) for _ in range(3))
        except InputError as error:
            if self.card.is_of_an_agent:
                raise InputError(f"on an observation from its space, {error}") from error
            return math.inf

    def seconds(self, inputs: Arrays) -> float:
        started = time.perf_counter()
        self.run(inputs)
        return time.perf_counter() - started

    def run(self, inputs: Arrays) -> Arrays:
        """The inputs must have the dtypes of their ports, and have passed `signature.rows`."""
        self.signature.expect_values(inputs)
        try:
            outputs = dict(zip(self.outputs, self.session.run(self.outputs, inputs), strict=True))
        except Exception as error:
            raise InputError(f"the model refuses {', '.join(inputs)}: {describe(error)[:300]}") from error
        for name in self.floats:
            # Only the action must be finite: a masked score may well be minus infinity.
            if not is_finite(array := outputs[name]) and (name == self.outputs[0] or np.isnan(array).any()):
                raise InputError(f"the model has no finite {name} for these values of {', '.join(inputs)}.")
        return outputs
