"""A run's tasks as JSON, so that a stored agent can be built without its environment."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rlharness.core.environment import Task
from rlharness.core.errors import InputError, describe
from rlharness.core.spaces import Space, plain_bound
from rlharness.runs.folder import RunFolder, read_json, write_json


def write_tasks(tasks: Sequence[Task], folder: RunFolder) -> None:
    write_json(folder.task, {"policies": list(map(plain_task, tasks))})


def read_tasks(folder: RunFolder) -> list[Task]:
    """One for each policy."""
    plain = read_json(folder.task)
    try:
        first, *others = map(parse_task, plain["policies"])
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise InputError(f"{folder.task} is damaged. {describe(error)}") from error
    return [first, *others]


def place_of(policy: str | None, tasks: Sequence[Task]) -> int:
    """A run with one policy needs no name."""
    names = [task.policy for task in tasks]
    if len(tasks) == 1 and policy is not None:
        raise InputError(f"the run has only one policy, so leave out the name {policy}.")
    if len(tasks) > 1 and policy not in names:
        fault = "has several policies, so name one" if policy is None else f"has no policy {policy}"
        raise InputError(f"the run {fault}. Choose from {', '.join(names)}.")
    return names.index(policy or "")


def plain_task(task: Task) -> dict[str, Any]:
    plain = {field.name: getattr(task, field.name) for field in dataclasses.fields(task)}
    plain |= {name: plain_space(plain[name]) for name in ("observation_space", "action_space")}
    return plain | {"info_space": {key: plain_space(it) for key, it in task.info_space.items()}}


def parse_task(plain: dict[str, Any]) -> Task:
    plain |= {name: parse_space(plain[name]) for name in ("observation_space", "action_space")}
    plain |= {name: tuple(plain[name]) for name in ("wrappers", "players")}
    plain["info_space"] = {key: parse_space(it) for key, it in plain["info_space"].items()}
    if not re.fullmatch(r"[\w-]*", plain["policy"]):  # it names a folder
        raise ValueError(f"{plain['policy']!r} is no name of a policy")
    return Task(**plain)


def plain_space(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "items": [[key, plain_space(item)] for key, item in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "items": [plain_space(item) for item in space.spaces]}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Box):
        bounds = {"low": plain_bound(space.low), "high": plain_bound(space.high)}
        return {"type": "Box", "dtype": str(space.dtype), "shape": list(space.shape)} | bounds
    kind, counts = (
        ("Discrete", space.n) if isinstance(space, spaces.Discrete) else ("MultiDiscrete", space.nvec)
    )
    return {"type": kind, "dtype": str(space.dtype), "n": counts.tolist(), "start": space.start.tolist()}


def parse_space(plain: dict[str, Any]) -> Space:
    match plain["type"]:
        case "Dict":
            return spaces.Dict([(key, parse_space(item)) for key, item in plain["items"]])
        case "Tuple":
            return spaces.Tuple(map(parse_space, plain["items"]))
        case "MultiBinary":
            return spaces.MultiBinary(plain["n"])
        case "Discrete":
            return spaces.Discrete(plain["n"], start=plain["start"], dtype=plain["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(plain["n"], plain["dtype"], start=plain["start"])
    low, high = (np.resize(np.array(plain[key], plain["dtype"]), plain["shape"]) for key in ("low", "high"))
    return spaces.Box(low, high, plain["shape"], plain["dtype"])
