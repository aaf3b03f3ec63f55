"""Which of the things that a module holds can be saved: as they are, or through an object that stays."""

import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core.errors import RunError
from rlharness.core.modules import attributes, dotted, registered

Access: TypeAlias = tuple[Callable[[], Any], Callable[[Any], Any]]

DEPTH = 3  # of helpers within helpers
NOT_HELPERS = ("rlharness", "torch", *sys.stdlib_module_names - {"__main__"})
TABLES = (defaultdict, Counter, OrderedDict)
CONSTANTS = (torch.device, torch.dtype, np.dtype, gymnasium.Space)


def is_data(value: Any, registered_storages: Collection[int] = ()) -> bool:
    """Whether a value can be stored as it is. A second name for a parameter or buffer is left alone."""
    if isinstance(value, Tensor):
        return value.is_sparse or value.untyped_storage().data_ptr() not in registered_storages
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    if type(value) in (dict, list, tuple, deque, set) or (is_named_tuple(value) and is_users(value)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(is_data(item, registered_storages) for item in items)
    return value is None or type(value) in (bool, int, float, str)


def is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def is_users(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] not in NOT_HELPERS


def is_frozen(value: Any) -> bool:
    return getattr(getattr(value, "__dataclass_params__", None), "frozen", False)


def is_helper(value: Any, depth: int = DEPTH) -> bool:
    """An object that holds nothing but data, such as a running mean. A client or a simulator holds more."""
    is_plain = type(value) is SimpleNamespace or (
        is_users(value) and not isinstance(value, Collection | type)
    )
    if (
        not (depth and is_plain and hasattr(value, "__dict__"))
        or is_frozen(value)
        or isinstance(value, CONSTANTS)
    ):
        return False
    rest = [
        it for it in vars(value).values() if not (callable(it) or is_frozen(it) or isinstance(it, CONSTANTS))
    ]
    return all(is_data(plain(it)) or access_to(it) or is_helper(it, depth - 1) for it in rest)


def storages_of(root: nn.Module) -> set[int]:
    return {tensor.untyped_storage().data_ptr() for tensor in registered(root).values()}


def stateful_objects(root: nn.Module) -> dict[str, tuple[Any, Access]]:
    """Those in plain attributes, or in lists, dicts and helpers, with how to get and set their state."""

    def data_in(items: dict[Any, Any]) -> dict[Any, Any]:
        return {key: item for key, item in items.items() if is_data(key) and is_data(item, storages)}

    def search(
        path: str, value: Any, outer: tuple[int, ...] = ()
    ) -> Iterator[tuple[str, tuple[Any, Access]]]:
        if id(value) in modules or id(value) in outer:
            return
        inner: dict[str, Any] = {}
        if access := access_to(value):
            yield path, (value, access)
        elif isinstance(value, dict | list | tuple):
            items = value if isinstance(value, dict) else dict(enumerate(value))
            data = data_in(plain(value)) if type(value) in TABLES else {}
            if type(value) in TABLES:
                yield path, (value, (data.copy, partial(refill, value, data)))
            inner = {f"[{key}]": item for key, item in items.items() if key not in data}
        elif is_helper(value):
            yield path, (value, ((data := data_in(vars(value))).copy, partial(assign_all, value)))
            inner = {f".{name}": item for name, item in vars(value).items() if name not in data}
        for name, item in inner.items():
            yield from search(path + name, item, (*outer, id(value)))

    modules, storages = set(map(id, root.modules())), storages_of(root)
    owned = (
        (dotted(at, name), it)
        for at, module in root.named_modules()
        for name, it in attributes(module).items()
    )
    return {path: found for pair in owned for path, found in search(*pair)}


def plain(value: Any) -> Any:
    return {key: plain(item) for key, item in value.items()} if type(value) in TABLES else value


def refill(table: Any, stale: Collection[Any], items: dict[Any, Any]) -> None:
    """In place, as a defaultdict's factory cannot be saved. That makes the tables within it, too."""
    for key in list(stale):
        del table[key]
    for key, item in items.items():
        if (
            getattr(table, "default_factory", None)
            and type(item) is dict
            and type(inner := table[key]) in TABLES
        ):
            refill(inner, inner, item)
        else:
            table[key] = item


def assign_all(owner: object, values: dict[str, Any]) -> None:
    for name, value in values.items():
        assign(owner, name, value)


def assign(owner: object, name: str, value: Any) -> None:
    if isinstance(old := getattr(owner, name, None), Tensor) and old.requires_grad and old.is_leaf:
        overwrite(old, value, name)  # an optimiser may hold it
    else:
        setattr(owner, name, value)


def overwrite(tensor: Tensor, value: Tensor, path: str) -> None:
    if (tensor.shape, tensor.dtype) != (value.shape, value.dtype):
        saved, built = (f"{side.dtype} {list(side.shape)}" for side in (value, tensor))
        raise RunError(f"{path} is {saved} in the checkpoint, but {built} when built from the config.")
    tensor.detach().copy_(value)


def access_to(value: Any) -> Access | None:
    """How to get and set an object's state, if it is of a kind that has one."""
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return lambda: bits.state, lambda state: setattr(bits, "state", state)
    if isinstance(value, torch.Generator | np.random.RandomState):
        return value.get_state, value.set_state
    if isinstance(value, random.Random):
        return value.getstate, value.setstate
    if hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict"):
        return value.state_dict, value.load_state_dict
    return None
