"""Builds, loaded. They check nothing: a wrong shape, dtype or stride gives wrong numbers.

The arguments are the leaves of the input, and then the state.
"""

import ctypes
import tempfile
import zipfile
from array import array
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from rlharness.backends import native
from rlharness.backends.graphs import Graphs, Run
from rlharness.backends.recording import Recording

LIBRARY = "loop.so"


class Loop:
    """A captured loop."""

    def __init__(self, code: bytes, recording: Recording) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, LIBRARY)).write_bytes(code)
            # PyDLL holds the interpreter's lock, so that two threads cannot share the workspace.
            library = ctypes.PyDLL(str(file))
        self.run = library.run
        self.forms = cache(lambda rows: [it.expand(rows + it.shape) for it in recording.results])
        self.run.argtypes, self.run.restype = (ctypes.c_void_p, *[ctypes.c_int64] * 2), ctypes.c_char_p
        library.workspace_bytes.restype = ctypes.c_int64
        self.workspace = torch.empty(library.workspace_bytes(), dtype=torch.uint8)
        self.last_slots = self.workspace.data_ptr(), native.sgemm_address() or 0

    def bind(self, arguments: list[Tensor], *rows: int) -> tuple[list[Tensor], Callable[[int, int], None]]:
        """Empty results, and what fills them from one row up to another. Keep `arguments` until then."""
        results = list(map(torch.empty_like, self.forms(rows)))
        slots = array("Q", [*map(Tensor.data_ptr, arguments + results), *self.last_slots])

        def fill(start: int, end: int) -> None:
            if error := self.run(slots.buffer_info()[0], start, end):
                raise RuntimeError(error.decode().partition("\n")[0])

        return results, fill

    def once(self, arguments: list[Tensor]) -> list[Tensor]:
        results, fill = self.bind(arguments)
        fill(0, 1)
        return results

    def repeated(self, arguments: list[Tensor]) -> list[Tensor]:
        results, fill = self.bind(arguments, rows := arguments[0].shape[0])
        fill(0, rows)
        return results


class Package:
    """What AOTInductor has built."""

    def __init__(self, path: Path, recording: Recording) -> None:
        self.once = run = native.load_package(path)
        self.repeated: Run = partial(row_by_row, run, inputs := len(recording.inputs))
        # A graph replays no work of the CPU's.
        if all(it.is_cuda for it in (*recording.inputs, *recording.state, *recording.results)):
            self.once, self.repeated = Graphs(self.once, inputs), Graphs(self.repeated, inputs)


def row_by_row(run: Run, inputs: int, arguments: list[Tensor]) -> list[Tensor]:
    rows = zip(*map(Tensor.unbind, arguments[:inputs]), strict=True)
    results = [run([*row, *arguments[inputs:]]) for row in rows]
    return list(map(torch.stack, zip(*results, strict=True)))


Program = Loop | Package


def load(path: Path, recording: Recording) -> Program | None:
    """None for a file that is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}  # which tests each checksum
    except Exception:  # zipfile has six kinds of error for damage
        return None
    return Loop(files[LIBRARY], recording) if LIBRARY in files else Package(path, recording)
