"""A captured state as one safetensors file. Its structure is JSON in the header, and nothing is pickled."""

import functools
import json
from collections import deque, namedtuple
from collections.abc import Callable, Iterable, Sequence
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
from rlharness.runs.objects import is_named_tuple
from rlharness.runs.state import State, below

FORMAT = 1
KEY = "rlharness"  # the only one: with more, safetensors writes them in no fixed order
ALGORITHMS = "algorithms"  # where a trainer has them
SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def save(state: State, path: Path) -> None:
    encoder = Encoder()
    structure = json.dumps({name: encoder.encode(value, name) for name, value in state.items()})
    tensors = encoder.tensors
    header = {
        "format": FORMAT,
        "sha256": checksum(structure, tensors, tensors.__getitem__),
        "state": structure,
    }
    with published(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        safetensors.torch.save_file(tensors, draft, {KEY: json.dumps(header)})
        draft.chmod(usual_mode)  # safetensors leaves a file that only its owner can read


def load(path: Path, device: torch.device, wanted: Callable[[str], bool] = lambda name: True) -> State:
    """The values whose names are `wanted`. The rest is checked, but not held in memory.

    Tensors that were on an accelerator go to `device`.
    """
    named_tuple.cache_clear()  # a notebook may have defined a class again
    try:
        # Not mapped into memory, where all that had been read would count against the process.
        with safetensors.safe_open(path, "pt", backend="pread") as file:
            header = json.loads(file.metadata()[KEY])
            if header["format"] > FORMAT:
                raise InputError(f"{path} has format {header['format']}, which needs a newer rlharness.")
            if header["sha256"] != checksum(header["state"], file.keys(), file.get_tensor):
                raise DamagedError(f"{path} is damaged: its checksum does not match.")
            items = json.loads(header["state"]).items()
            return {name: decode(item, file.get_tensor, device) for name, item in items if wanted(name)}
    except InputError:  # it is a ValueError, but no damage
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{path} is damaged ({describe(error)}).") from error


def load_algorithms(path: Path) -> list[State]:
    """The state of each policy's algorithm, on the CPU."""
    saved = load(path, torch.device("cpu"), lambda name: name.startswith(f"{ALGORITHMS}."))
    count = len({name.split(".")[1] for name in saved})
    return [below(saved, f"{ALGORITHMS}.{index}") for index in range(max(1, count))]


def save_algorithms(states: Sequence[State], path: Path) -> None:
    save(
        {f"{ALGORITHMS}.{n}.{name}": it for n, state in enumerate(states) for name, it in state.items()}, path
    )


def checksum(structure: str, names: Iterable[str], read: Callable[[str], Tensor]) -> str:
    chain = digest(structure, [])
    for name in sorted(names):
        tensor = read(name)
        chain = digest(f"{chain} {name} {tensor.dtype} {list(tensor.shape)}", [tensor])
    return chain


class Encoder:
    """A JSON scalar stands for itself, and anything else becomes [kind, content, ...]."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.spans: dict[int, list[range]] = {}  # of the memory that has been kept, by storage

    def encode(self, value: Any, path: str) -> Any:
        if isinstance(value, Tensor) and value.is_sparse:  # as it is: merging equal indices would round
            return ["sparse", self.encode((value._indices(), value._values(), tuple(value.shape)), path)]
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
        if is_named_tuple(value):
            return ["named", type(value).__name__, value._fields, self.encode(tuple(value), path)]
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
        span = range(tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes)
        others = self.spans.setdefault(tensor.untyped_storage().data_ptr(), [])
        if any(span.start < other.stop and other.start < span.stop for other in others):
            tensor = tensor.clone()  # safetensors refuses shared memory
        elif span:
            others.append(span)
            # It refuses a view too, unless that has a storage of its own. This one copies nothing.
            flat = torch.from_numpy(tensor.reshape(-1).view(torch.uint8).numpy())
            tensor = flat.view(tensor.dtype).view(tensor.shape)
        while name in self.tensors:
            name += "+"
        self.tensors[name] = tensor
        return name


def decode(value: Any, read: Callable[[str], Tensor], device: torch.device) -> Any:
    match value:
        case ["tensor", name, origin]:
            return read(name) if origin == "cpu" else read(name).to(device)
        case ["sparse", parts]:
            return torch.sparse_coo_tensor(*decode(parts, read, device), check_invariants=True)
        case ["array", name]:
            return read(name).numpy()
        case ["scalar", name]:
            return read(name).numpy()[()]
        case ["dict", pairs]:
            return {decode(key, read, device): decode(item, read, device) for key, item in pairs}
        case ["named", name, fields, items]:
            return tuple.__new__(named_tuple(name, tuple(fields)), decode(items, read, device))
        case ["deque", items, length]:
            return deque((decode(item, read, device) for item in items), length)
        case [kind, items]:
            return SEQUENCES[kind](decode(item, read, device) for item in items)
    return value


@functools.lru_cache(maxsize=16)
def named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    """The newest such class that this process has, or else one like it. Nothing is imported for it."""
    known = [cls for base in tuple.__subclasses__() for cls in (base, *base.__subclasses__())]
    fitting = [cls for cls in known if (cls.__name__, getattr(cls, "_fields", ())) == (name, fields)]
    return fitting[-1] if fitting else namedtuple(name, fields, rename=True)
