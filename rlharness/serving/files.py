"""Finds and opens model files. They may come from a stranger, so no code in them is run."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import msgspec

from rlharness.core.card import MEMBER, PREFIX, Card, DType, Port
from rlharness.core.errors import InputError, describe
from rlharness.core.sessions import onnx_session
from rlharness.export import checksums

ORT_TYPES = {f"tensor({name})": name for name in get_args(DType)}
ORT_TYPES |= {"tensor(float)": "float32", "tensor(double)": "float64"}
FROM_TORCH = "rlharness.export_module writes ONNX for any PyTorch network"
LARGEST_CARD = 2**26  # bytes, since an archive's member can be far larger than the archive


def model_file(path: Path) -> Path:
    """The file itself, or the policy of a run folder."""
    if not path.is_dir():
        return path
    folder = path / "export" if (path / "export").is_dir() else path
    if not (file := folder / "policy.onnx").is_file():
        others = ", ".join(map(str, [*sorted(folder.glob("*.onnx")), *policy_folders(path).values()]))
        hint = f"Name one of these: {others}." if others else "For a run, rlharness export writes one."
        raise InputError(f"{path} has no export/policy.onnx. {hint}")
    if checksums.read(folder) and (problems := checksums.problems(folder, [file], others=False)):
        raise InputError(problems[0])
    return file


def policy_folders(run: Path) -> dict[str, Path]:
    """By name, if the run has several policies."""
    files = [] if (run / "export/policy.onnx").exists() else sorted(run.glob("export/*/policy.onnx"))
    return {file.parent.name: file.parent for file in files}


def model_name(path: Path) -> str:
    if not path.is_dir():
        return path.stem
    return (folder.parent if (folder := path.resolve()).name == "export" else folder).name


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is the fault of this file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        yield
    except Exception as error:
        raise InputError(f"{path} is no usable model file: {describe(error)[:400].rstrip('.')}.") from error


def open_onnx(path: Path, threads: int = 1) -> tuple[Any, Card]:
    """The graph has the last word on its tensors, since a tool may have changed it and kept the metadata."""
    if zipfile.is_zipfile(path):
        raise InputError(f"it is an archive, and not ONNX. {FROM_TORCH}")
    session = onnx_session(path, threads)
    metadata = session.get_modelmeta().custom_metadata_map
    card = Card.from_metadata(metadata) if f"{PREFIX}format" in metadata else Card((), ())
    notes = {port.name: port for port in card.inputs + card.outputs}

    def port(tensor: Any) -> Port:
        if tensor.type not in ORT_TYPES:
            raise InputError(f"{tensor.name} is a {tensor.type}, not a tensor of numbers")
        shape = tuple(
            size if isinstance(size, int) and size >= 0 else str(size or f"{tensor.name}_axis{axis}")
            for axis, size in enumerate(tensor.shape)
        )
        noted = notes.get(tensor.name, Port(tensor.name, "bool", ()))
        return msgspec.structs.replace(noted, dtype=ORT_TYPES[tensor.type], shape=shape)

    inputs, outputs = (tuple(map(port, side)) for side in (session.get_inputs(), session.get_outputs()))
    if not inputs:
        raise InputError("it has no inputs")
    return session, msgspec.structs.replace(card, inputs=inputs, outputs=outputs)


def read_card(path: Path) -> Card:
    """Of an ONNX file, or of an archive such as PyTorch's."""
    with opening(path):
        if not zipfile.is_zipfile(path):
            return open_onnx(path)[1]
        with zipfile.ZipFile(path) as archive:
            if not (members := [name for name in archive.namelist() if name.endswith(f"/{MEMBER}")]):
                raise InputError(f"it is an archive that rlharness did not write. {FROM_TORCH}")
            with archive.open(members[0]) as member:
                return Card.from_metadata(json.loads(member.read(LARGEST_CARD)))
