"""A step as one native call: recorded at its first call, then loaded from the cache or built."""

import logging
import tempfile
import time
from pathlib import Path

import filelock
import torch
from torch import Tensor, nn

from rlharness.backends import builds, cache
from rlharness.backends.guards import AttributeWatch, expect_agreement
from rlharness.backends.native import Native
from rlharness.backends.recording import copies, record, undone
from rlharness.core import tree
from rlharness.core.backend import Backend, Step, repeat_eagerly
from rlharness.core.errors import RunError, describe
from rlharness.core.modules import registered
from rlharness.core.tree import Tree

log = logging.getLogger(__name__)

TRIAL_LENGTH = 3


class CompiledStep:
    """With `looped`, the step runs along the first axis of its input, which may have any length."""

    def __init__(self, step: Step, backend: Backend, looped: bool) -> None:
        self.step, self.backend, self.looped = step, backend, looped
        self.owner: nn.Module = step.__self__  # type: ignore[attr-defined]
        self.name = f"{type(self.owner).__name__}.{step.__name__}"
        self.run: Native | None = None
        self.watched_in: object = None

    def __call__(self, inputs: Tree) -> Tree:
        if self.run is None:
            started = time.perf_counter()
            try:
                self.backend.building = True
                self.run = self.prepare(inputs)
            except Exception as error:
                raise self.refusal(describe(error)[:500]) from error
            finally:
                self.backend.building = False
            self.backend.build_seconds += time.perf_counter() - started
        if self.backend.stretch is None or self.backend.stretch is not self.watched_in:
            if name := self.watch.changed():
                raise self.refusal(f"{name} has changed since it was built. Keep such values in buffers")
            self.watched_in = self.backend.stretch
        return self.call(self.run, inputs)

    def call(self, run: Native, inputs: Tree) -> Tree:
        flat = []  # in one loop, because this runs at each step of a Gymnasium environment
        for path, layout in self.layouts:
            leaf = inputs
            for key in path:
                leaf = leaf[key]
            if self.layout(leaf) != layout:
                raise self.refusal(f"it was built for an input of {layout}, and got {self.layout(leaf)}")
            flat.append(leaf.contiguous())
        if self.looped and len({len(leaf) for leaf in flat}) != 1:
            raise self.refusal("its inputs differ in length")
        return tree.rebuild(self.recording.outputs, iter(run(flat + self.recording.state)))

    def layout(self, leaf: Tensor) -> tuple[object, ...]:
        return leaf.shape[1:] if self.looped else leaf.shape, leaf.dtype, leaf.device

    def refusal(self, why: str) -> RunError:
        advice = "Run it eagerly with backend.compile=false."
        return RunError(f"{self.name} cannot run compiled: {why.rstrip('.')}. {advice}")

    def prepare(self, inputs: Tree) -> Native:
        self.layouts = list(zip(tree.paths(inputs), map(self.layout, tree.leaves(inputs)), strict=True))
        self.recording = record(self.step, self.owner, next(tree.unbind(inputs)) if self.looped else inputs)
        self.watch = AttributeWatch(self.owner)
        path = cache.path(self.step.__name__, self.recording.text, self.backend.device)
        return self.loaded(path) or self.build_once(inputs, path)

    def loaded(self, path: Path) -> Native | None:
        return builds.load(path, self.recording, self.looped) if cache.used(path) else None

    def build_once(self, inputs: Tree, path: Path) -> Native:
        """The runs of a sweep all need it at the same moment. One builds, and the others wait."""
        with filelock.FileLock(path.with_suffix(".lock")):
            return self.loaded(path) or self.build_checked(inputs, path)

    def build_checked(self, inputs: Tree, path: Path) -> Native:
        log.info("Compiling %s. Later runs will find it in the cache.", self.name)
        if self.looped:
            inputs = tree.apply(lambda leaf: leaf[torch.arange(TRIAL_LENGTH) % len(leaf)], inputs)
        with tempfile.TemporaryDirectory() as scratch:
            run = self.loaded(built := builds.build(self.recording, Path(scratch)))
            assert run
            self.compare(run, inputs)
            cache.keep(built, path)
        return run

    def compare(self, run: Native, inputs: Tree) -> None:
        state = registered(self.owner)
        with undone(state):
            outputs = (repeat_eagerly(self.step) if self.looped else self.step)(inputs)
            eager = copies(state | tree.named(outputs, "its result"))
        with undone(state) as before:
            expect_agreement(eager, state | tree.named(self.call(run, inputs), "its result"), before)
