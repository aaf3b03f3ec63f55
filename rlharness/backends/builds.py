"""A recording as a file of native code: a captured loop where it can be one, or else AOTInductor's."""

import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from rlharness.backends import cache, native
from rlharness.backends.capture import capture
from rlharness.backends.programs import LIBRARY
from rlharness.backends.recording import Recording
from rlharness.core.errors import RunError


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
    if subprocess.run(command, capture_output=True).returncode:
        for made in scratch.glob(f"{header.name}.*"):  # the precompiled header may be damaged
            made.resolve().unlink(missing_ok=True)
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
