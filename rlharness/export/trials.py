"""Calls that a file must answer as the original did."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlharness.core.card import Arrays, Call, carried

LARGE = 101  # rows, at the least, in the large batch
HEAVY = 2**21  # bytes of a recording, above which it is cut into such batches to bound the memory
SMALL_BATCHES = 8  # of each size, from each recording


class Step(NamedTuple):
    inputs: Arrays
    outputs: Arrays

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    def take(self, rows: np.ndarray) -> "Step":
        return Step(*({name: array[rows] for name, array in side.items()} for side in self))


class Trial(NamedTuple):
    """From its second step on, a file gets the state that it has returned, not the recorded one."""

    label: str
    steps: list[Step]

    def play(self, call: Call) -> Iterator[Arrays]:
        state: Arrays = {}
        for step in self.steps:
            yield (outputs := dict(zip(step.outputs, call(step.inputs | state), strict=True)))
            state = {name: value for name, value in carried(outputs).items() if name in step.inputs}


def batched(recording: Trial, batch_size: int | None) -> Iterator[Trial]:
    """The rows of a recording in batches of 1 and of 2, and in large ones. Or else all in `batch_size`."""
    count = recording.steps[0].rows
    is_heavy = sum(array.nbytes for array in recording.steps[0].inputs.values()) > HEAVY
    whole = max(min(count, LARGE) if is_heavy else count, LARGE if len(recording.steps) == 1 else 0) | 1
    for size in [batch_size] if batch_size else [1, 2, whole]:
        covered = count if batch_size else min(count, SMALL_BATCHES * size)
        for start in range(0, covered, size):
            rows = np.arange(start, start + size) % count
            label = f"{recording.label}, at batch size {size}"
            yield Trial(label, [step.take(rows) for step in recording.steps])
