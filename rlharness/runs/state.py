"""Finds all the state below a module, and puts it back, so that plugins need no saving code."""

import copy
import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core.errors import RunError
from rlharness.core.modules import attributes, dotted, registered

State: TypeAlias = dict[str, Any]
Access: TypeAlias = tuple[Callable[[], Any], Callable[[Any], Any]]

EXTRA = "<extra>"
GRAD = ".<grad>"  # an algorithm may add gradients up over several iterations


def capture(root: nn.Module) -> State:
    """Values by dotted path. They are the live objects, not copies."""
    tensors = registered(root)
    storages = {tensor.untyped_storage().data_ptr() for tensor in tensors.values()}
    state: State = tensors | {
        path + GRAD: it.grad for path, it in root.named_parameters() if it.grad is not None
    }
    for prefix, module in root.named_modules():
        own = attributes(module).items()
        state |= {dotted(prefix, name): value for name, value in own if is_data(value, storages)}
    return state | {path: get() for path, (get, _) in accessors(root).items()}


def restore(root: nn.Module, state: State) -> None:
    """Give a freshly built module a captured state, which it will share no memory with."""
    adopt(root, copy.deepcopy(state))


def adopt(root: nn.Module, state: State) -> None:
    """As `restore`, but the state is used up. A large buffer is then never in memory twice."""
    tensors, access, modules = registered(root), accessors(root), dict(root.named_modules())
    if missing := (tensors.keys() | access.keys()) - state.keys():
        raise RunError(f"the checkpoint has no {min(missing)}. Has a plugin changed since it was saved?")
    for path, value in state.items():
        prefix, _, name = path.rpartition(".")
        if path in access:
            continue
        if path in tensors:
            overwrite(tensors[path], value, path)
        elif path.removesuffix(GRAD) in tensors:
            tensors[prefix].grad = value.to(tensors[prefix].device)
        elif prefix not in modules:
            raise RunError(f"the checkpoint has {path}, but nothing of that name is built from the config.")
        elif isinstance(old := getattr(modules[prefix], name, None), Tensor) and old.requires_grad:
            overwrite(old, value, path)  # an optimiser may hold it
        else:
            setattr(modules[prefix], name, value)
    with ExitStack() as stack:  # all are called, in order, even if an environment fails to replay
        for path, (_, put) in reversed(access.items()):
            stack.callback(put, state[path])


def below(state: State, name: str) -> State:
    return {
        path.removeprefix(f"{name}."): value for path, value in state.items() if path.startswith(f"{name}.")
    }


def overwrite(tensor: Tensor, value: Tensor, path: str) -> None:
    if (tensor.shape, tensor.dtype) != (value.shape, value.dtype):
        saved, built = (f"{side.dtype} {list(side.shape)}" for side in (value, tensor))
        raise RunError(f"{path} is {saved} in the checkpoint, but {built} when built from the config.")
    tensor.detach().copy_(value)


def is_data(value: Any, registered_storages: set[int]) -> bool:
    """Whether a value can be stored as it is. A second name for a parameter or buffer is left alone."""
    if isinstance(value, Tensor):
        return value.untyped_storage().data_ptr() not in registered_storages
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    if type(value) in (dict, list, tuple, deque, set):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(is_data(item, registered_storages) for item in items)
    return value is None or type(value) in (bool, int, float, str)


def stateful_objects(root: nn.Module) -> dict[str, Any]:
    """Generators and whatever has a `state_dict`, in plain attributes or in lists and dicts of them."""

    def search(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        if access_to(value):
            yield path, value
        elif isinstance(value, dict | list | tuple):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from search(f"{path}[{key}]", item)

    modules = dict(root.named_modules())
    found = [
        pair
        for prefix in modules
        for name, value in attributes(modules[prefix]).items()
        for pair in search(dotted(prefix, name), value)
    ]
    return {path: value for path, value in found if not any(value is module for module in modules.values())}


def accessors(root: nn.Module) -> dict[str, Access]:
    found = {path: access for path, value in stateful_objects(root).items() if (access := access_to(value))}
    for prefix, module in root.named_modules():
        if type(module).get_extra_state is not nn.Module.get_extra_state:
            found[dotted(prefix, EXTRA)] = module.get_extra_state, module.set_extra_state
    return found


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
