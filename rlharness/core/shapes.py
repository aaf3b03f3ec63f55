"""Shape checks, because [B] combined with [B, 1] is silently [B, B]."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from rlharness.core.errors import RunError


def expect_shape(shape: Sequence[int], **tensors: Tensor | np.ndarray) -> None:
    for name, tensor in tensors.items():
        if tensor.shape != shape:
            raise RunError(f"{name} has shape {list(tensor.shape)}, but must have shape {list(shape)}.")
