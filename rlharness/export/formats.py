"""How each kind of model file is written, and how a consumer would load it."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from rlharness.export.policy import Policy

Model: TypeAlias = Callable[[Mapping[str, Tensor]], Sequence[Tensor]]

OPSET = 17  # game engines and embedded runtimes take 15 to 18


def write_onnx(policy: Policy, metadata: Mapping[str, str]) -> bytes:
    import onnx

    # By tracing, which is five times faster than the dynamo exporter and gives the same bytes each time.
    buffer, tensors = io.BytesIO(), policy.inputs | policy.outputs
    torch.onnx.export(
        policy,
        tuple(policy.inputs.values()),
        buffer,  # type: ignore[arg-type]
        input_names=list(policy.inputs),
        output_names=list(policy.outputs),
        dynamic_axes={name: {0: "batch"} for name in tensors},
        opset_version=OPSET,
        dynamo=False,
    )
    model = onnx.load_from_string(buffer.getvalue())
    # The tracer drops inputs that the agent ignores, and leaves some sizes of outputs open.
    for declared, names in ((model.graph.input, policy.inputs), (model.graph.output, policy.outputs)):
        del declared[:]
        for name in names:
            kind = onnx.helper.np_dtype_to_tensor_dtype(tensors[name].numpy().dtype)
            declared.append(
                onnx.helper.make_tensor_value_info(name, kind, ["batch", *tensors[name].shape[1:]])
            )
    onnx.helper.strip_doc_string(model)  # they hold local paths
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model)
    return model.SerializeToString()


def onnx_session(model: bytes, threads: int = 1) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_onnx(path: Path) -> Model:
    session = onnx_session(path.read_bytes())

    def model(inputs: Mapping[str, Tensor]) -> list[Tensor]:
        return list(map(torch.from_numpy, session.run(None, {name: inputs[name].numpy() for name in inputs})))

    return model


def write_torchscript(policy: Policy, metadata: Mapping[str, str]) -> bytes:
    traced, stripped = io.BytesIO(), io.BytesIO()
    module = torch.jit.trace(policy, tuple(policy.inputs.values()), check_trace=False)
    torch.jit.save(module, traced, {"rlharness.json": json.dumps(metadata)})
    with zipfile.ZipFile(traced) as source, zipfile.ZipFile(stripped, "w") as target:
        for member in source.infolist():
            if not member.filename.endswith(".debug_pkl"):  # they hold local paths
                target.writestr(zipfile.ZipInfo(member.filename), source.read(member))
    return stripped.getvalue()


def load_torchscript(path: Path) -> Model:
    module = torch.jit.load(io.BytesIO(path.read_bytes()))
    return lambda inputs: module(*inputs.values())


class Format(NamedTuple):
    file: str
    write: Callable[[Policy, Mapping[str, str]], bytes]
    load: Callable[[Path], Model]


FORMATS = {
    "onnx": Format("policy.onnx", write_onnx, load_onnx),
    "torchscript": Format("policy.pt", write_torchscript, load_torchscript),
}
