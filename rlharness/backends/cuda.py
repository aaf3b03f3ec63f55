import os

import torch

from rlharness.backends.cpu import CPU
from rlharness.core.backend import BackendConfig
from rlharness.core.errors import InputError


class CUDA(CPU):
    """Runs on the current NVIDIA GPU, eagerly or as native code."""

    def __init__(self, config: BackendConfig) -> None:
        super().__init__(config)
        if not torch.cuda.is_available():
            why = "torch finds no GPU" if torch.version.cuda else f"torch {torch.__version__} has no CUDA"
            raise InputError(f"backend=cuda needs a GPU, but {why}. Try backend=cpu.")
        # cuBLAS repeats its results only with a fixed workspace, and reads this when it is first used.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.cuda.init()
        self.device = torch.device("cuda", torch.cuda.current_device())

    @classmethod
    def compile_obstacle(cls) -> str | None:
        from torch.utils.cpp_extension import CUDA_HOME

        return super().compile_obstacle() or (None if CUDA_HOME else "no CUDA toolkit was found")
