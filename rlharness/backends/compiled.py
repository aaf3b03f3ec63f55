"""A step as one native call: recorded at its first call, then loaded from the cache or built."""

import logging
import tempfile
import time
from functools import reduce
from operator import attrgetter, getitem, itemgetter
from pathlib import Path

import filelock
import torch
from torch import Tensor, nn

from rlharness.backends import builds, cache, programs
from rlharness.backends.guards import AttributeWatch, expect_agreement
from rlharness.backends.programs import Loop, Program
from rlharness.backends.recording import copies, layout, record, undone
from rlharness.core import tree
from rlharness.core.backend import Backend, Between, Step, interleave_eagerly, repeat_eagerly
from rlharness.core.errors import RunError, describe
from rlharness.core.modules import registered
from rlharness.core.tree import Tree

log = logging.getLogger(__name__)

TRIAL_LENGTH = 3
FORM = attrgetter("shape", "dtype", "device")


class CompiledStep:
    """With `looped`, the step runs along the first axis of its input, which may have any length."""

    def __init__(self, step: Step, backend: Backend, looped: bool) -> None:
        self.step, self.backend, self.looped = step, backend, looped
        self.owner: nn.Module = step.__self__  # type: ignore[attr-defined]
        self.name = f"{type(self.owner).__name__}.{step.__name__}"
        self.program: Program | None = None
        self.watched_in: object = None
        self.addresses: list[int] = []
        self.forms: dict[bool, object] = {}  # of the last inputs, with and without a first axis of passes

    def __call__(self, inputs: Tree) -> Tree:
        return self.call(self.ready(inputs), inputs)

    def ready(self, inputs: Tree) -> Program:
        if self.program is None:
            started = time.perf_counter()
            try:
                self.backend.building = True
                self.program = self.prepare(inputs)
            except Exception as error:
                raise self.refusal(describe(error)[:500]) from error
            finally:
                self.backend.building = False
            self.backend.build_seconds += time.perf_counter() - started
        if self.backend.stretch is None or self.backend.stretch is not self.watched_in:
            if name := self.watch.changed():
                raise self.refusal(f"{name} has changed since it was built. Keep such values in buffers")
            if (addresses := list(map(Tensor.data_ptr, self.recording.state))) != self.addresses:
                if list(map(layout, self.recording.state)) != self.layouts:
                    raise self.refusal("a parameter or buffer has got another shape, dtype or layout")
                self.addresses = addresses
            self.watched_in = self.backend.stretch
        return self.program

    def call(self, program: Program, inputs: Tree) -> Tree:
        run = program.repeated if self.looped else program.once
        return tree.rebuild(self.recording.outputs, iter(run(self.arguments(inputs, self.looped))))

    def interleaved(self, key: str, inputs: Tree, between: Between) -> Tree:
        """See `Backend.interleave`. The loop reads and writes rows in place, so a pass makes no tensor."""
        program = self.ready(tree.first(inputs))
        if not (isinstance(program, Loop) and all(map(Tensor.is_contiguous, tree.leaves(inputs)))):
            return interleave_eagerly(self, key, self.backend.device)(inputs, between)
        arguments = self.arguments(inputs, stacked=True)
        flat, fill = program.bind(arguments, rows := len(arguments[0]))
        results = tree.rebuild(self.recording.outputs, iter(flat))
        arrays = tree.apply(Tensor.numpy, results[key])
        for row in range(rows):
            fill(row, row + 1)
            between(row, tree.apply(itemgetter(row), arrays))
        return results

    def arguments(self, inputs: Tree, stacked: bool) -> list[Tensor]:
        flat = [reduce(getitem, path, inputs) for path in self.paths]
        if (forms := list(map(FORM, flat))) != self.forms.get(stacked):  # most calls are like the one before
            rows = flat[0].shape[: int(stacked)]
            for given, like in zip(forms, self.recording.inputs, strict=True):
                if given != (built := (rows + like.shape, like.dtype, like.device)):
                    raise self.refusal(f"it was built for an input of {built}, and got {given}")
            self.forms[stacked] = forms
        return [*map(Tensor.contiguous, flat), *self.recording.state]

    def refusal(self, why: str) -> RunError:
        advice = "Run it eagerly with backend.compile=false."
        return RunError(f"{self.name} cannot run compiled: {why.rstrip('.')}. {advice}")

    def prepare(self, inputs: Tree) -> Program:
        self.paths = tree.paths(inputs)
        self.recording = record(self.step, self.owner, next(tree.unbind(inputs)) if self.looped else inputs)
        self.watch, self.layouts = AttributeWatch(self.owner), list(map(layout, self.recording.state))
        path = cache.path(self.step.__name__, self.recording.text, self.backend.device)
        return self.loaded(path) or self.build_once(inputs, path)

    def loaded(self, path: Path) -> Program | None:
        return programs.load(path, self.recording) if cache.used(path) else None

    def build_once(self, inputs: Tree, path: Path) -> Program:
        """The runs of a sweep all need it at the same moment. One builds, and the others wait."""
        with filelock.FileLock(path.with_suffix(".lock")):
            return self.loaded(path) or self.build_checked(inputs, path)

    def build_checked(self, inputs: Tree, path: Path) -> Program:
        log.info("Compiling %s. Later runs will find it in the cache.", self.name)
        if self.looped:
            inputs = tree.apply(lambda leaf: leaf[torch.arange(TRIAL_LENGTH) % len(leaf)], inputs)
        with tempfile.TemporaryDirectory() as scratch:
            program = self.loaded(built := builds.build(self.recording, Path(scratch)))
            assert program
            self.compare(program, inputs)
            cache.keep(built, path)
        return program

    def compare(self, program: Program, inputs: Tree) -> None:
        state = registered(self.owner)
        with undone(state):
            outputs = (repeat_eagerly(self.step) if self.looped else self.step)(inputs)
            eager = copies(state | tree.named(outputs, "its result"))
        with undone(state) as before:
            expect_agreement(eager, state | tree.named(self.call(program, inputs), "its result"), before)
