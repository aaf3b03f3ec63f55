"""Values as bytes, between the processes of one run. Nothing that is stored is ever read this way."""

import io
import pickle
from collections.abc import Mapping
from typing import Any

import cloudpickle
import torch
from torch import Tensor


class Packer(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, names: Mapping[int, str]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        if names:
            self.persistent_id = lambda value: names.get(id(value))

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


def pack(value: Any, known: Mapping[str, Any] | None = None) -> bytes:
    """The `known` objects, which the other side has too, go by name."""
    Packer(stream := io.BytesIO(), {id(it): name for name, it in (known or {}).items()}).dump(value)
    return stream.getvalue()


def unpack(message: bytes, known: Mapping[str, Any] | None = None) -> Any:
    return Unpacker(message, known or {}).load()


class Unpacker(pickle.Unpickler):
    def __init__(self, message: bytes, known: Mapping[str, Any]) -> None:
        super().__init__(io.BytesIO(message))
        self.known = known

    def persistent_load(self, name: str) -> Any:
        return self.known[name]
