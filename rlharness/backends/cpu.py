import shutil
from functools import partial
from typing import Any

from rlharness.backends import cache, native
from rlharness.backends.compiled import CompiledStep
from rlharness.core.backend import Backend, Interleaved, Step, interleave_eagerly


class CPU(Backend):
    """Runs on the CPU, eagerly or as native code."""

    @classmethod
    def compile_obstacle(cls) -> str | None:
        return None if shutil.which(native.compiler()) else f"{native.compiler()} is not on the PATH"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"compiler": cache.compiler_version() if self.config.compile else None}

    def once(self, step: Step) -> Step:
        return CompiledStep(step, self, looped=False) if self.config.compile else super().once(step)

    def repeat(self, step: Step) -> Step:
        return CompiledStep(step, self, looped=True) if self.config.compile else super().repeat(step)

    def interleave(self, step: Step, key: str) -> Interleaved:
        once = self.once(step)
        if isinstance(once, CompiledStep) and self.device.type == "cpu":
            return partial(once.interleaved, key)
        return interleave_eagerly(once, key, self.device)
