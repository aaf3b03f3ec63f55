"""Per-environment `info`: values that a row is given when its episode starts, and keeps until it ends.

Two keys steer exploration. With `greedy`, a row takes the best action. With `epsilon`, it takes a uniformly
random one at that rate. Any other key, such as a skill or a goal, is an input of the agent.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from rlharness.core import tree
from rlharness.core.errors import InputError, RunError, suggest
from rlharness.core.head import Head
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Batch, Tree

STEERING: dict[str, Space] = {"greedy": spaces.Box(0, 1, (), np.bool_), "epsilon": spaces.Box(0, 1, ())}


def spaces_of(example: Mapping[str, Any]) -> dict[str, Space]:
    """For the agent's inputs among the values of one row."""
    keys = [key for key in example if key not in STEERING]
    return {key: spaces.Box(-np.inf, np.inf, np.shape(example[key])) for key in keys}


def expect_known(values: Mapping[str, Any], declared: Mapping[str, Space]) -> None:
    for key in values.keys() - declared.keys() - STEERING.keys():
        raise InputError(f"the agent was not built for info.{key}. {suggest(key, [*declared, *STEERING])}")


def info_rows(values: Mapping[str, Any], declared: Mapping[str, Space], rows: int) -> Batch:
    """What a user gave, as tensors. A value is for all the rows, or has one entry for each."""
    expect_known(values, declared)
    known, tensors = {**declared, **STEERING}, {}
    for key, value in values.items():
        layout = Layout(known[key], f"info.{key}")
        (leaf,) = layout.leaves
        try:
            array = layout.array(value, leaf)
        except RunError as error:
            raise InputError(str(error)) from error
        if array.shape not in (leaf.shape, shape := (rows, *leaf.shape)):
            raise InputError(f"info.{key} has shape {array.shape}, but needs {shape[1:]} or {shape}.")
        if not (np.isfinite(array) & (leaf.space.low <= array) & (array <= leaf.space.high)).all():
            raise InputError(f"info.{key} must be finite and lie in {leaf.space}.")
        tensors[key] = torch.from_numpy(np.broadcast_to(array, shape).copy())
    return tensors


def steering_noise(head: Head, info: Batch, shape: tuple[int, ...], generator: torch.Generator) -> Batch:
    if "epsilon" not in info:
        return {}
    coin = torch.rand(shape, generator=generator, device=generator.device)
    return {"coin": coin, "action": head.noise(shape, generator)}


def steer(head: Head, params: Tree, action: Tree, info: Batch, noise: Batch) -> Tree:
    """`action`, except in the rows whose info asks for another."""
    if "greedy" in info:
        action = tree.where(info["greedy"], head.mode(params), action)
    if "epsilon" in info:
        action = tree.where(noise["coin"] < info["epsilon"], head.uniform(params, noise["action"]), action)
    return action
