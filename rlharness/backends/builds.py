"""A recording as a file of native code: a captured loop where it can be one, or else AOTInductor's."""

import array
import ctypes
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch import Tensor

from rlharness.backends import cache, native
from rlharness.backends.capture import capture
from rlharness.backends.native import Native
from rlharness.backends.recording import Recording
from rlharness.core.errors import RunError

LIBRARY = "loop.so"


def build(recording: Recording, scratch: Path) -> Path:
    path, function = scratch / "build.pt2", native.traced(recording.graph)
    with native.inductor(scratch):
        if library := captured(recording, scratch):
            with zipfile.ZipFile(path, "w") as archive:  # for its checksum: a damaged library would crash
                archive.write(library, LIBRARY)
        else:
            examples = [tensor.detach().clone() for tensor in (*recording.inputs, *recording.state)]
            native.package(function, examples, path)
    return path


def captured(recording: Recording, scratch: Path) -> Path | None:
    arguments = [tensor.detach() for tensor in (*recording.inputs, *recording.state)]
    convolves = any(node.target is torch.ops.aten.convolution.default for node in recording.graph.nodes)
    if convolves or not all(tensor.is_cpu for tensor in arguments) or not native.sgemm_address():
        return None
    with precompiling(header := scratch / "kernels.h"):
        module = native.lower(native.traced(recording.graph), arguments)
    if (text := capture(module, recording)) is None:
        return None
    (source := scratch / "loop.cpp").write_text(text)
    command, library = native.cpp_command(source, header)
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise RunError(f"{native.compiler()} failed: {done.stderr}")
    return library


@contextmanager
def precompiling(header: Path) -> Iterator[None]:
    """Reading torch's header takes the compiler longer than a step's kernels, so all builds share that."""
    header.write_text(native.KERNEL_HEADER)
    command, made = native.cpp_command(header)
    kept = cache.path("header", "", torch.device("cpu")).with_suffix(made.suffix)
    if cache.used(kept):
        made.symlink_to(kept)
        yield
        return
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as compiler:  # the build will say what is wrong
        yield
    if not compiler.returncode:
        cache.keep(made, kept)


class Loop:
    """A captured loop, loaded. It checks nothing: a wrong shape, dtype or stride gives wrong numbers."""

    def __init__(self, archive: zipfile.ZipFile, recording: Recording, looped: bool) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library = ctypes.CDLL(archive.extract(LIBRARY, folder))
        self.run, self.results, self.looped = library.run, recording.results, looped
        self.run.argtypes, self.run.restype = (ctypes.c_void_p, ctypes.c_int64), ctypes.c_char_p
        library.workspace_bytes.restype = ctypes.c_int64
        self.workspace = torch.empty(library.workspace_bytes(), dtype=torch.uint8)
        self.last_slots = self.workspace.data_ptr(), native.sgemm_address() or 0

    def __call__(self, arguments: list[Tensor]) -> list[Tensor]:
        if self.looped:
            rows = arguments[0].shape[0]
            results = [like.new_empty((rows, *like.shape)) for like in self.results]
        else:
            rows, results = 1, list(map(torch.empty_like, self.results))
        slots = array.array("Q", [*map(Tensor.data_ptr, arguments + results), *self.last_slots])
        if error := self.run(slots.buffer_info()[0], rows):
            raise RuntimeError(error.decode().partition("\n")[0])
        return results


def row_by_row(run: Native, stacked: int) -> Native:
    def repeated(arguments: list[Tensor]) -> list[Tensor]:
        rows = zip(*map(Tensor.unbind, arguments[:stacked]), strict=True)
        results = [run([*row, *arguments[stacked:]]) for row in rows]
        return list(map(torch.stack, zip(*results, strict=True)))

    return repeated


def load(path: Path, recording: Recording, looped: bool) -> Native | None:
    """None for a file that is missing or damaged."""
    with suppress(FileNotFoundError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.testzip():
            return None
        if LIBRARY in archive.namelist():
            return Loop(archive, recording, looped)
        run = native.load_package(path)
        return row_by_row(run, len(recording.inputs)) if looped else run
    return None
