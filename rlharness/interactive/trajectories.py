"""Stored trajectories of unequal lengths as one batch, and an agent's outputs over it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.spaces import Layout
from rlharness.core.tree import Batch, Tree


def pad(trajectories: Sequence[Mapping[str, Any]]) -> Batch:
    """One [time, batch] batch, in which `valid` is false past the end of each trajectory.

    A trajectory's values are arrays with time first, or lists with an item for each step.
    """
    try:
        trees = [tensors(trajectory) for trajectory in trajectories]
        for one in trees:
            lengths = {name: len(leaf) if leaf.ndim else 0 for name, leaf in tree.named(one).items()}
            if len(set(lengths.values())) != 1:
                raise ValueError(f"one has the lengths {lengths}")
            steps = max(lengths.values())
            one.setdefault("valid", torch.ones(steps, dtype=torch.bool, device=tree.leaves(one)[0].device))
        return tree.join(trees, pad_sequence)
    except (LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"pad needs dicts with the same keys, whose values have one item a step. {describe(error)}"
        ) from error


def padded(batch: Batch | Sequence[Mapping[str, Any]]) -> Batch:
    return batch if isinstance(batch, dict) else pad(batch)


def tensors(value: Any) -> Tree:
    if isinstance(value, Mapping | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        return {str(key): tensors(item) for key, item in items}
    if isinstance(value, list):
        return tree.join(list(map(tensors, value)))
    tensor = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
    return tensor.float() if tensor.dtype == torch.float64 else tensor


def replay(agent: Agent, batch: Batch, device: torch.device) -> Tree:
    """The distribution parameters, which are zero where `valid` is false.

    It needs `obs`, and any `info` and `action_mask` that the agent takes. Without `is_first`, each column is
    one episode from its start.
    """
    needed = ["obs", *[masks.KEY] * agent.takes_mask, *["info"] * bool(agent.task.info_space)]
    if missing := [key for key in needed if key not in batch]:
        raise InputError(f"replay needs {missing[0]} at each step.")
    batch, valid = on_device(batch, device)
    starts = torch.zeros_like(valid)
    starts[0] = True
    inputs = {
        "obs": fitted(Layout(agent.task.observation_space), batch["obs"], valid),
        "info": fitted(Layout(spaces.Dict(agent.task.info_space), "info"), batch.get("info", {}), valid),
        "is_first": batch.get("is_first", starts),
    }
    if masks.KEY in batch:
        inputs[masks.KEY] = batch[masks.KEY] != 0
    initial = agent.initial_state(starts[0], tree.first(inputs["info"]))
    inputs["state"] = batch.get("state") or tree.apply(lambda leaf: leaf[None], initial)
    if initial:
        return tree.apply(lambda leaf: blanked(leaf, valid), agent.unroll(inputs))
    params = tree.first(agent.unroll(tree.apply(lambda leaf: leaf[valid][None], inputs)))
    return tree.apply(lambda leaf: spread(leaf, valid), params)


def log_prob(agent: Agent, batch: Batch, device: torch.device) -> Tensor:
    """Of each `env_action`, and zero where `valid` is false."""
    if "env_action" not in batch:
        raise InputError("log_prob needs env_action at each step: the action as env.step takes it.")
    params, layout = replay(agent, batch, device), Layout(agent.task.action_space, "env_action")
    batch, valid = on_device(batch, device)
    actions = tree.apply(lambda leaf: leaf[valid], fitted(layout, batch["env_action"], valid))
    try:
        layout.expect_encodable([tensor.numpy(force=True) for tensor in tree.leaves(actions)])
    except RunError as error:
        raise InputError(str(error)) from None
    params = tree.apply(lambda leaf: leaf[valid], params)
    return spread(agent.head.log_prob(params, agent.head.from_env(actions)), valid)


def on_device(batch: Batch, device: torch.device) -> tuple[Batch, Tensor]:
    batch = tree.apply(lambda leaf: leaf.to(device), tensors(batch))
    everywhere = torch.ones(tree.leaves(batch["obs"])[0].shape[:2], dtype=torch.bool, device=device)
    return batch, batch.get("valid", everywhere)


def spread(rows: Tensor, valid: Tensor) -> Tensor:
    return rows.new_zeros(*valid.shape, *rows.shape[1:]).index_put((valid,), rows)


def fitted(layout: Layout, values: Tree, valid: Tensor) -> Tree:
    """In the agent's dtypes, and with zeros for whatever the padding holds."""
    given, wanted = tree.named(values, layout.name), tree.named(layout.zeros(1), layout.name)
    for name, like in wanted.items():
        if name not in given or given[name].shape != valid.shape + like.shape[1:]:
            found = f"has shape {list(given[name].shape)}" if name in given else "is missing"
            shape = ", ".join(["time", "batch", *map(str, like.shape[1:])])
            raise InputError(
                f"{name} {found}, but must be [{shape}]. Give trajectories as a list, or pad them."
            )
    return tree.rebuild(
        layout.tree, (blanked(given[name].to(like.dtype), valid) for name, like in wanted.items())
    )


def blanked(values: Tensor, valid: Tensor) -> Tensor:
    return tree.where(valid, values, torch.zeros_like(values))
