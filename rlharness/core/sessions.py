"""ONNX Runtime, with the same settings wherever a graph is checked, served or used."""

from pathlib import Path
from typing import Any


def onnx_session(model: bytes | Path, threads: int = 1) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
