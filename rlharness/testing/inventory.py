"""Digests of all the state that plugins hold, saved or not, so that a fault can be named by attribute."""

import hashlib
import inspect
import logging
import random
import sys
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core.modules import attributes
from rlharness.environments.gym import GymBatch
from rlharness.runs.fingerprints import digest
from rlharness.runs.objects import access_to
from rlharness.testing.subject import first_actor
from rlharness.training.trainer import Trainer

DEPTH = 6  # from a module or an environment into the objects that it holds
LIBRARIES = ("rlharness", "torch", "gymnasium", "builtins", "abc", "typing")
SCRATCH = "?"  # the name of what a batch holds beside its Gymnasium environments, which is no state
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)


class Item(NamedTuple):
    name: str  # such as MyAlgorithm.stats.count
    digest: str = ""
    is_generator: bool = False
    is_suspect_only: bool = False  # it may differ for good reason, and is named only once the bits do


Inventory = dict[str, Item]


def inventory(*roots: object) -> Inventory:
    seen: dict[int, Any] = {}
    found = (pair for n, root in enumerate(roots) for pair in walk(str(n), Item(""), root, seen, DEPTH))
    return {path: item for path, item in found if not item.name.startswith(SCRATCH)}


def plugins_of(trainer: Trainer) -> list[nn.Module]:
    buffers = [buffer for it in trainer.learners if it.replay for buffer in it.replay.each()]
    return [*trainer.algorithms, first_actor(trainer).env, *buffers]


def differing(a: Inventory, b: Inventory) -> Inventory:
    return {path: item for path, item in (b | a).items() if a.get(path) != b.get(path)}


def names(items: Inventory) -> str:
    """Empty for none."""
    found = list(dict.fromkeys(item.name for item in items.values()))
    return ", ".join(found[:5]) + ", and more" * (len(found) > 5)


def walk(path: str, at: Item, value: Any, seen: dict[int, Any], depth: int) -> Iterator[tuple[str, Item]]:
    if isinstance(value, Tensor | np.ndarray) and str(value.dtype) != "object":
        yield path, at._replace(digest=digest(str(getattr(value, "requires_grad", "")), [value]))
    elif value is None or isinstance(value, int | float | str | bytes | np.generic):
        yield path, at._replace(digest=repr(value))
    elif depth < 0 or id(value) in seen or isinstance(value, type | ModuleType | logging.Logger):
        return
    elif isinstance(value, nn.Module | gymnasium.Env):
        seen[id(value)], owner = value, SCRATCH if isinstance(value, GymBatch) else type(value).__name__
        saves_itself = (
            isinstance(value, nn.Module) and type(value).get_extra_state is not nn.Module.get_extra_state
        )
        at = Item(owner, is_suspect_only=at.is_suspect_only or saves_itself)
        for name, part in members(value).items():
            yield from walk(f"{path}.{name}", at._replace(name=f"{owner}.{name}"), part, seen, DEPTH)
        for name, part in shared_by(type(value)).items():
            yield from walk(name, Item(name, is_suspect_only=True), part, seen, DEPTH)
    elif access := access_to(value):
        seen[id(value)] = value
        whole = repr([item.digest for _, item in walk("", at, access[0](), {}, DEPTH)]).encode()
        yield (
            path,
            at._replace(digest=hashlib.sha256(whole).hexdigest(), is_generator=isinstance(value, GENERATORS)),
        )
    else:
        if not isinstance(value, tuple):  # Python shares equal ones at will
            seen[id(value)] = value
        for key, part in contents(value):
            yield from walk(f"{path}[{key}]", at, part, seen, depth - 1)
        for name, part in members(value).items():
            yield from walk(f"{path}.{name}", at._replace(name=f"{at.name}.{name}"), part, seen, depth - 1)


def members(value: Any) -> dict[str, Any]:
    if isinstance(value, nn.Module):
        return {**value._modules, **value._parameters, **value._buffers, **attributes(value)}
    slots = [name for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)]
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots}}


def contents(value: Any) -> Iterable[tuple[Any, Any]]:
    """What a container, a closure or an iterator holds."""
    if isinstance(value, Mapping):
        return enumerate(value.items())
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    if isinstance(value, set | frozenset):
        return enumerate(sorted(value, key=repr))
    if inspect.isfunction(value):
        return inspect.getclosurevars(value).nonlocals.items()
    if inspect.isgenerator(value):
        return inspect.getgeneratorlocals(value).items()
    if isinstance(value, Iterator):
        with suppress(TypeError), warnings.catch_warnings(action="ignore"):  # not every one can say
            return enumerate(value.__reduce__()[1:])
    return ()


def shared_by(cls: type) -> dict[str, Any]:
    """The attributes of a plugin's classes, and the globals of their modules."""
    classes = [it for it in cls.__mro__ if it.__module__.partition(".")[0] not in LIBRARIES]
    holders: list[Any] = [
        *classes,
        *(sys.modules[it.__module__] for it in classes if it.__module__ in sys.modules),
    ]
    return {
        f"{holder.__name__}.{name}": value
        for holder in holders
        for name, value in vars(holder).items()
        if not name.startswith(("__", "_abc")) and not callable(value)
    }
