"""A task as JSON, so that a stored agent can be built without its environment."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from rlharness.core.environment import Task
from rlharness.core.errors import InputError, describe
from rlharness.core.spaces import Space, plain_bound
from rlharness.runs.folder import RunFolder, read_json, write_json


def write_task(task: Task, folder: RunFolder) -> None:
    plain = {field.name: getattr(task, field.name) for field in dataclasses.fields(task)}
    plain |= {name: plain_space(plain[name]) for name in ("observation_space", "action_space")}
    write_json(
        folder.task, plain | {"info_space": {key: plain_space(it) for key, it in task.info_space.items()}}
    )


def read_task(folder: RunFolder) -> Task:
    plain = read_json(folder.task)
    try:
        plain |= {name: parse_space(plain[name]) for name in ("observation_space", "action_space")}
        plain["info_space"] = {key: parse_space(it) for key, it in plain["info_space"].items()}
        plain["wrappers"] = tuple(plain["wrappers"])
        return Task(**plain)
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise InputError(f"{folder.task} is damaged. {describe(error)}") from error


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
