"""Values as bytes, between the processes of one run. Nothing that is stored is ever read this way."""

import io
import pickle
from typing import Any

import cloudpickle
import torch
from torch import Tensor


class Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """By way of NumPy, which is several times as quick as torch's own pickling.

        It arrives in memory of torch's, as the last bits of a product can depend on the alignment.
        """
        if (
            isinstance(value, Tensor)
            and value.is_cpu
            and not value.is_sparse
            and value.dtype != torch.bfloat16
        ):
            return torch.tensor, (value.numpy(force=True),)
        return super().reducer_override(value)


def pack(value: Any) -> bytes:
    Packer(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def unpack(message: bytes) -> Any:
    return pickle.loads(message)
