import tempfile
from pathlib import Path

from rlharness import ONNX, Graph


class ORTFormat(ONNX):
    """ONNX Runtime's own format, which its small builds for phones and browsers read."""

    suffix = ".ort"

    def write(self, graph: Graph, path: Path) -> None:
        import onnxruntime  # only now, because every run imports every installed plugin

        options = onnxruntime.SessionOptions()
        # Higher levels would tie the file to this machine's processor.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(path)
        options.add_session_config_entry("session.save_model_format", "ORT")
        with tempfile.TemporaryDirectory() as folder:
            super().write(graph, source := Path(folder, "model.onnx"))
            onnxruntime.InferenceSession(source.read_bytes(), options, providers=["CPUExecutionProvider"])
