import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from rlharness import CPU, BackendConfig, Step, Tree


class Profiled(CPU):
    """The CPU backend, which says at the end how long each kind of step took."""

    def __init__(self, config: BackendConfig) -> None:
        super().__init__(config)
        self.seconds = defaultdict[str, float](float)

    def once(self, step: Step) -> Step:
        return self.timed(step.__qualname__, super().once(step))

    def repeat(self, step: Step) -> Step:
        return self.timed(step.__qualname__, super().repeat(step))

    def timed(self, name: str, function: Step) -> Step:
        def call(inputs: Tree) -> Tree:
            before, started = self.seconds[name], time.perf_counter() - self.build_seconds
            outputs = function(inputs)
            # From `before`, because `repeat` may call `once`, whose time must not count twice.
            self.seconds[name] = before + time.perf_counter() - self.build_seconds - started
            return outputs

        return call

    @contextmanager
    def activated(self) -> Iterator[None]:
        with super().activated():
            yield
        for name, seconds in self.seconds.items():
            print(f"{seconds:9.3f} s in {name}", file=sys.stderr)
