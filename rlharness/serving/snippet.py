"""Python that calls a model file without this package. Each name in it is a literal, whatever it holds."""

from pathlib import Path

from rlharness.core.card import Card, Port

ONNX = """\
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

model = onnxruntime.InferenceSession({path})
inputs = {inputs}
names = {names}
outputs = dict(zip(names, model.run(names, inputs)))"""
TORCH = """\
import numpy as np
import torch

model = {load}  # it holds code, so load only a file that you trust
inputs = {inputs}
names = {names}
outputs = {{name: it.numpy() for name, it in zip(names, model(*map(torch.tensor, inputs.values())))}}"""
LOADS = {".pt": "torch.jit.load({})", ".pt2": "torch.export.load({}).module()"}
CARRY = """
# For the next step of the episode:
inputs |= {name: outputs["next_" + name] for name in inputs if name.startswith("state.")}
inputs["is_first"][:] = False"""


def snippet(card: Card, path: Path) -> str:
    ones = {"is_first", *(name for mask in card.masks for name in mask)}
    lines = [f"    {port.name!a}: {value(port, port.name in ones)}," for port in card.inputs]
    load = LOADS.get(path.suffix, "")
    code = (TORCH if load else ONNX).format(
        path=ascii(str(path)),
        load=load.format(ascii(str(path))),
        inputs="\n".join(["{", *lines, "}"]),
        names=ascii([port.name for port in card.outputs]),
    )
    return f"{code}\nprint(outputs[names[0]])" + CARRY * card.has_memory


def value(port: Port, is_ones: bool) -> str:
    shape, dtype = list(port.sized(1)), repr(port.dtype)
    if port.noise:
        return f"np.random.default_rng().{port.noise}(size={shape}).astype({dtype})"
    if port.is_discrete and any(port.low) and not is_ones:
        return f"np.resize(np.array({list(map(int, port.low))}, {dtype}), {shape})"
    return f"np.{'ones' if is_ones else 'zeros'}({shape}, {dtype})"
