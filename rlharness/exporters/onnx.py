import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from rlharness.core.card import Call
from rlharness.core.errors import InputError
from rlharness.core.exporter import Exporter, ExporterConfig, Graph
from rlharness.core.options import option
from rlharness.core.sessions import onnx_session

LAST_TRACED_OPSET = 20


@dataclass(frozen=True)
class ONNXConfig(ExporterConfig):
    opset: int = option(17, at_least=15, help="Of ONNX. Game engines and embedded runtimes take 15 to 18.")

    def __post_init__(self) -> None:
        if self.opset > LAST_TRACED_OPSET:
            import onnx

            if self.opset > (last := onnx.defs.onnx_opset_version()):
                raise InputError(f"export.opset={self.opset} is past the last that onnx knows, {last}.")


class ONNX(Exporter):
    """ONNX, for ONNX Runtime, game engines and `rlharness serve`."""

    suffix = ".onnx"

    def write(self, graph: Graph, path: Path) -> None:
        import onnx

        # By tracing, which is five times faster than the dynamo exporter and gives the same bytes each time.
        buffer, card, opset = io.BytesIO(), graph.card, self.config.opset
        torch.onnx.export(
            graph.module,
            graph.example,
            buffer,  # type: ignore[arg-type]
            input_names=[port.name for port in card.inputs],
            output_names=[port.name for port in card.outputs],
            dynamic_axes={
                port.name: {axis: size for axis, size in enumerate(port.shape) if isinstance(size, str)}
                for port in card.inputs + card.outputs
            },
            opset_version=min(opset, LAST_TRACED_OPSET),
            dynamo=False,
        )
        model = onnx.load_from_string(buffer.getvalue())
        if opset > LAST_TRACED_OPSET:
            model = onnx.version_converter.convert_version(model, opset)
            model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
        # The tracer drops inputs that the module ignores, and leaves some sizes of outputs open.
        for declared, ports in ((model.graph.input, card.inputs), (model.graph.output, card.outputs)):
            del declared[:]
            for port in ports:
                kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
                declared.append(onnx.helper.make_tensor_value_info(port.name, kind, port.shape))
        onnx.helper.strip_doc_string(model)  # they hold local paths
        onnx.helper.set_model_props(model, card.to_metadata())
        onnx.checker.check_model(model)
        path.write_bytes(model.SerializeToString())

    def load(self, path: Path) -> Call:
        session = onnx_session(path)
        return lambda inputs: session.run(None, inputs)
