"""Finds all the state below a module, and puts it back, so that plugins need no saving code."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeAlias

from torch import nn
from torch.optim import Optimizer

from rlharness.core.errors import RunError, describe
from rlharness.core.modules import attributes, dotted, registered
from rlharness.runs.objects import Access, assign, is_data, overwrite, stateful_objects, storages_of

State: TypeAlias = dict[str, Any]

EXTRA = "<extra>"
OBJECT = "<state>"
GRAD = "<grad>"  # an algorithm may add gradients up over several iterations
FROZEN = "<frozen>"
TOO_LATE = "Make each module, optimiser and parameter group in __init__, and only change them later."


def capture(root: nn.Module) -> State:
    """Values by dotted path. They are the live objects, not copies."""
    state: State = registered(root)
    storages = storages_of(root)
    for path, it in root.named_parameters():
        state |= {} if it.grad is None else {dotted(path, GRAD): it.grad}
        state |= {} if it.requires_grad else {dotted(path, FROZEN): True}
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
    for path, parameter in root.named_parameters():
        parameter.requires_grad_(dotted(path, FROZEN) not in state)
    for path, value in state.items():
        prefix, _, name = path.rpartition(".")
        if path in tensors:
            overwrite(tensors[path], value, path)
        elif name == GRAD and prefix in tensors:
            tensors[prefix].grad = value.to(tensors[prefix].device)
        elif path in access or prefix in tensors:
            continue
        elif prefix in modules:
            assign(modules[prefix], name, value)
        else:
            raise RunError(f"the checkpoint has {prefix}, which the config does not build. {TOO_LATE}")
    with ExitStack() as stack:  # all are called, in order, even if an environment fails to replay
        for path, (_, put) in reversed(access.items()):
            stack.callback(put_back, path, put, state[path])


def put_back(path: str, put: Callable[[Any], Any], value: Any) -> None:
    try:
        put(value)
    except (ValueError, KeyError) as error:
        owner = path.rpartition(".")[0]
        raise RunError(f"{owner} does not take its saved state. {describe(error)}. {TOO_LATE}") from error


def buildable(algorithm: nn.Module, state: State) -> State:
    """Without what an algorithm has added to itself in training, so that its agent can still be used."""
    owners = {*dict(algorithm.named_modules()), *registered(algorithm)}
    access = accessors(algorithm)
    kept = {
        path: value
        for path, value in state.items()
        if path in access or path.rpartition(".")[0] in owners or path.startswith("agent.")
    }
    return kept | {path: optimizer.state_dict() for path, optimizer in torch_optimizers(algorithm).items()}


def torch_optimizers(root: nn.Module) -> dict[str, Optimizer]:
    """By the path of their state."""
    found = stateful_objects(root).items()
    return {dotted(path, OBJECT): it for path, (it, _) in found if isinstance(it, Optimizer)}


def below(state: State, name: str) -> State:
    return {
        path.removeprefix(f"{name}."): value for path, value in state.items() if path.startswith(f"{name}.")
    }


def accessors(root: nn.Module) -> dict[str, Access]:
    found = {dotted(path, OBJECT): access for path, (_, access) in stateful_objects(root).items()}
    for prefix, module in root.named_modules():
        if type(module).get_extra_state is not nn.Module.get_extra_state:
            found[dotted(prefix, EXTRA)] = module.get_extra_state, module.set_extra_state
    return found
