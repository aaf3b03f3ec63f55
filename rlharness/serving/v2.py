"""The Open Inference Protocol, version 2, with its extension for binary tensors."""

import math
from typing import Annotated, Any, get_args

import msgspec
import numpy as np
from msgspec import Raw, Struct

from rlharness import __version__
from rlharness.core.card import Arrays, DType, Port
from rlharness.core.errors import InputError, suggest
from rlharness.serving.json_arrays import JsonArray, decode, encodable
from rlharness.serving.messages import Headers, Job, Reply, as_json
from rlharness.serving.model import Model
from rlharness.serving.signature import Shape, cast

SERVER = {"name": "rlharness", "version": __version__, "extensions": ["binary_tensor_data"]}
VERSION = "1"  # of each model
DATATYPES = {name: name.upper().replace("FLOAT", "FP") for name in get_args(DType)}
BY_DTYPE = {np.dtype(name): datatype for name, datatype in DATATYPES.items()}  # dtype.name is slow
JSON_LENGTH = b"inference-header-content-length"


class InputParameters(Struct, frozen=True):
    binary_data_size: int | None = None


class Input(Struct):
    """What is raw is read later, when a message can name the input."""

    name: str
    shape: Raw = Raw()
    datatype: Raw = Raw()
    data: Raw = Raw()
    parameters: InputParameters | None = None


class OutputParameters(Struct):
    binary_data: bool | None = None
    classification: int = 0


class Output(Struct):
    name: str
    parameters: OutputParameters | None = None


class Parameters(Struct):
    binary_data_output: bool = False


class Request(Struct):
    inputs: list[Input]
    id: Annotated[str, msgspec.Meta(max_length=4096)] | int | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


REQUEST, SHAPE = msgspec.json.Decoder(Request), msgspec.json.Decoder(tuple[int, ...])
LONGEST_SHAPE = 500  # bytes


def metadata(model: Model) -> dict[str, Any]:
    def described(port: Port) -> dict[str, Any]:
        shape = [-1 if isinstance(size, str) else size for size in port.shape]
        return {"name": port.name, "datatype": DATATYPES[port.dtype], "shape": shape}

    sides = {"inputs": model.card.inputs, "outputs": model.card.outputs}
    about = {"name": model.name, "versions": [VERSION], "platform": "onnx_onnxv1"}
    return about | {side: list(map(described, ports)) for side, ports in sides.items()}


def read(model: Model, headers: Headers, body: bytes) -> Job:
    at = len(body)
    if (length := headers.get(JSON_LENGTH)) is not None:
        if not (length.isdigit() and len(length) < 20 and int(length) <= at):
            raise InputError(f"Inference-Header-Content-Length must be a number up to the body's {at} bytes.")
        at = int(length)
    request: Request = decode(REQUEST, body[:at], model.card)
    shapes = {}
    for tensor in request.inputs:
        if tensor.name in shapes:
            raise InputError(f"{tensor.name} is given twice.")
        shapes[tensor.name] = shape_of(tensor, model.signature.port(tensor.name))
    rows, inputs = model.signature.rows(shapes), {}
    for tensor in request.inputs:
        port = model.signature.ports[tensor.name]
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            inputs[port.name] = from_json(tensor, port, shapes[port.name])
        else:
            inputs[port.name] = from_bytes(tensor, port, shapes[port.name], size, memoryview(body)[at:])
            at += size
    if at != len(body):
        raise InputError(f"the body has {len(body) - at:,} bytes that no input's binary_data_size claims.")
    wanted = wanted_outputs(model, request)
    return Job(inputs, rows, lambda outputs: reply(model, request, wanted, outputs))


def shape_of(tensor: Input, port: Port) -> Shape:
    if (given := bytes(tensor.datatype)[:20].decode(errors="replace").strip('"')) != DATATYPES[port.dtype]:
        raise InputError(
            f"the datatype of {port.name} is {given or 'missing'}, but must be {DATATYPES[port.dtype]}."
        )
    try:
        return SHAPE.decode(memoryview(tensor.shape)[:LONGEST_SHAPE])
    except ValueError:
        raise InputError(
            f"the shape of {port.name} must be a list of whole numbers, for {port.form}."
        ) from None


def from_json(tensor: Input, port: Port, shape: Shape) -> np.ndarray:
    if not len(tensor.data):
        raise InputError(f"{port.name} has neither data nor a binary_data_size.")
    values = JsonArray(port.name, tensor.data)
    if values.shape not in ((math.prod(shape),), shape):
        raise InputError(
            f"the data of {port.name} has shape {list(values.shape)}, which does not fill {list(shape)}."
        )
    return values.read(port).reshape(shape)


def from_bytes(tensor: Input, port: Port, shape: Shape, size: int, rest: memoryview) -> np.ndarray:
    stored = np.dtype("u1" if port.dtype == "bool" else port.dtype).newbyteorder("<")
    if len(tensor.data):
        raise InputError(f"{port.name} has both data and a binary_data_size.")
    if size != (needed := math.prod(shape) * stored.itemsize) or size > len(rest):
        raise InputError(
            f"{port.name} needs {needed:,} bytes, but its binary_data_size is {size:,}, and the body has "
            f"{len(rest):,} left."
        )
    return cast(np.frombuffer(rest[:size], stored), port).reshape(shape)


def wanted_outputs(model: Model, request: Request) -> dict[str, bool]:
    """Whether each is to be binary."""
    usual = request.parameters is not None and request.parameters.binary_data_output
    wanted = {}
    for output in request.outputs or ():
        if (name := output.name) not in model.outputs:
            raise InputError(f"{name[:100]} is not an output. {suggest(name[:100], model.outputs)}")
        parameters = output.parameters or OutputParameters()
        if parameters.classification:
            raise InputError(f"{name} cannot be returned as a classification.")
        wanted[name] = usual if parameters.binary_data is None else parameters.binary_data
    return wanted or dict.fromkeys(model.outputs, usual)


def reply(model: Model, request: Request, wanted: dict[str, bool], outputs: Arrays) -> Reply:
    tensors, blobs = [], []
    for name, is_binary in wanted.items():
        array = outputs[name]
        tensor = {"name": name, "datatype": BY_DTYPE[array.dtype], "shape": array.shape}
        if is_binary:
            blobs.append(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
            tensor["parameters"] = {"binary_data_size": array.nbytes}
        else:
            tensor["data"] = encodable(array.ravel())
        tensors.append(tensor)
    answer = {"model_name": model.name, "model_version": VERSION, "outputs": tensors}
    head = as_json(answer if request.id is None else answer | {"id": request.id})
    if not blobs:
        return head
    headers = (b"content-type", b"application/octet-stream"), (JSON_LENGTH, b"%d" % len(head.body))
    return Reply(b"".join([head.body, *blobs]), headers)
