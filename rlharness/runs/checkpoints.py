"""A captured state as one safetensors file. Its structure is JSON in the header, and nothing is pickled."""

import json
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from rlharness.core.errors import DamagedError, InputError, RunError, describe
from rlharness.core.files import published
from rlharness.runs.fingerprints import digest
from rlharness.runs.state import State

FORMAT = 1
KEY = "rlharness"  # the only one: with more, safetensors writes them in no fixed order
SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def save(state: State, path: Path) -> None:
    encoder = Encoder()
    structure = json.dumps({name: encoder.encode(value, name) for name, value in state.items()})
    header = {"format": FORMAT, "sha256": checksum(structure, encoder.tensors), "state": structure}
    with published(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        safetensors.torch.save_file(encoder.tensors, draft, {KEY: json.dumps(header)})
        draft.chmod(usual_mode)  # safetensors leaves a file that only its owner can read


def load(path: Path, device: torch.device) -> State:
    """Tensors that were on an accelerator go to `device`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["format"] > FORMAT:
            raise InputError(f"{path} has format {header['format']}, which needs a newer rlharness.")
        if header["sha256"] != checksum(header["state"], tensors):
            raise DamagedError(f"{path} is damaged: its checksum does not match.")
        return {name: decode(item, tensors, device) for name, item in json.loads(header["state"]).items()}
    except InputError:  # it is a ValueError, but no damage
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{path} is damaged ({describe(error)}).") from error


def checksum(structure: str, tensors: dict[str, Tensor]) -> str:
    names = sorted(tensors)
    layout = [(name, str(tensors[name].dtype), list(tensors[name].shape)) for name in names]
    return digest(structure + json.dumps(layout), (tensors[name] for name in names))


class Encoder:
    """A JSON scalar stands for itself, and anything else becomes [kind, content, ...]."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.storages: set[int] = set()

    def encode(self, value: Any, path: str) -> Any:
        if isinstance(value, Tensor):
            return ["tensor", self.keep(value, path), value.device.type]
        if isinstance(value, np.ndarray | np.generic):
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return [kind, self.keep(torch.from_numpy(np.array(value, order="C")), path)]
        if isinstance(value, dict):
            items = value.items()
            return [
                "dict",
                [[self.encode(key, path), self.encode(item, f"{path}.{key}")] for key, item in items],
            ]
        if isinstance(value, list | tuple | set | deque):
            ordered = sorted(value, key=repr) if isinstance(value, set) else value
            content = [self.encode(item, f"{path}.{index}") for index, item in enumerate(ordered)]
            if isinstance(value, deque):
                return ["deque", content, value.maxlen]
            return [next(name for name, kind in SEQUENCES.items() if isinstance(value, kind)), content]
        if value is None or isinstance(value, int | float | str):
            return value
        raise RunError(
            f"{path} has the type {type(value).__name__}. A state_dict or get_extra_state may hold only "
            "tensors, arrays and plain values."
        )

    def keep(self, tensor: Tensor, name: str) -> str:
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage()
        if storage.data_ptr() in self.storages or storage.nbytes() != tensor.nbytes:
            tensor = tensor.clone()  # safetensors refuses views
        self.storages.add(storage.data_ptr())
        while name in self.tensors:
            name += "+"
        self.tensors[name] = tensor
        return name


def decode(value: Any, tensors: dict[str, Tensor], device: torch.device) -> Any:
    match value:
        case ["tensor", name, origin]:
            return tensors[name] if origin == "cpu" else tensors[name].to(device)
        case ["array", name]:
            return tensors[name].numpy()
        case ["scalar", name]:
            return tensors[name].numpy()[()]
        case ["dict", pairs]:
            return {decode(key, tensors, device): decode(item, tensors, device) for key, item in pairs}
        case ["deque", items, length]:
            return deque((decode(item, tensors, device) for item in items), length)
        case [kind, items]:
            return SEQUENCES[kind](decode(item, tensors, device) for item in items)
    return value
