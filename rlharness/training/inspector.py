"""`debug=true`: checks what each component hands on, and names the one at fault. It only reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.backend import Backend
from rlharness.core.environment import Task
from rlharness.core.errors import RunError
from rlharness.core.modules import registered
from rlharness.core.spaces import Layout, action_dtype
from rlharness.core.tree import Batch, Tree

FLAGS = ("is_first", "terminated", "truncated", "valid", "life_lost")
OWNERS = dict.fromkeys((*FLAGS, "obs", "next_obs", "reward", "score", masks.KEY), "env")
OWNERS |= dict.fromkeys(("params", "state", "next_state"), "agent")  # all else is the algorithm's


class Inspector:
    """Trusts every component."""

    def step(self, values: Batch) -> None: ...

    def agent(self, params: Tree, state: Batch, next_state: Batch) -> None: ...

    def rollout(self, rollout: Batch, agent: Agent) -> None: ...

    def prepared(self, data: Batch, shape: Sequence[int]) -> None: ...

    def learned(self, metrics: Batch, algorithm: nn.Module) -> None: ...


class Strict(Inspector):
    def __init__(self, names: Mapping[str, str], task: Task, backend: Backend) -> None:
        """`names` holds the plugin of each kind."""
        self.names, self.backend, self.rows = names, backend, task.num_envs
        actions = Layout(task.action_space, "env_action")
        self.layouts = {key: Layout(task.observation_space, key) for key in ("obs", "next_obs")} | {
            "env_action": actions
        }
        self.examples = {key: Layout(space).zeros(self.rows) for key, space in self.declared(task).items()}
        self.examples["env_action"] = tree.apply(
            lambda space: torch.zeros(self.rows, *space.shape, dtype=action_dtype(space)), actions.tree
        )

    @staticmethod
    def declared(task: Task) -> dict[str, Any]:
        mask = spaces.Box(0, 1, (masks.MaskLayout(task.action_space).size,), bool)  # type: ignore[arg-type]
        return (
            dict.fromkeys(("obs", "next_obs"), task.observation_space)
            | dict.fromkeys(("reward", "score"), spaces.Box(0, 1, ()))
            | dict.fromkeys(FLAGS, spaces.Box(0, 1, (), bool))  # type: ignore[arg-type]
            | {masks.KEY: mask}
        )

    def step(self, values: Batch) -> None:
        for key, value in values.items():
            kind = "env" if key == "info" and "obs" in values else OWNERS.get(key, "algo")
            self.check(kind, key, value, (self.rows,), self.examples.get(key))
            if key in self.layouts and not self.backend.building:
                self.check_values(kind, self.layouts[key], value)

    def agent(self, params: Tree, state: Batch, next_state: Batch) -> None:
        self.check("agent", "params", params, (self.rows,))
        self.check("agent", "next_state", next_state, (self.rows,), state)

    def rollout(self, rollout: Batch, agent: Agent) -> None:
        if self.backend.config.compile:  # native code has run none of the checks above
            for step in tree.unbind(rollout):
                self.step(step)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            again = tree.named(agent.unroll(rollout), "params")
        for name, recorded in tree.named(rollout["params"], "params").items():
            if not torch.allclose(again[name], recorded, rtol=1e-3, atol=1e-3):
                raise self.fault("agent", name, "differs between collection and unroll")

    def prepared(self, data: Batch, shape: Sequence[int]) -> None:
        self.check("algo", "prepare", data, shape)

    def learned(self, metrics: Batch, algorithm: nn.Module) -> None:
        self.check("algo", "learn", tree.apply(lambda leaf: leaf.to(self.backend.device), metrics), ())
        self.check(
            "algo", "weights", {key: it for key, it in registered(algorithm).items() if it.requires_grad}, ()
        )

    def check(self, kind: str, key: str, value: Tree, lead: Sequence[int], example: Tree = None) -> None:
        given, wanted = tree.named(value, key), tree.named(example, key)
        if example is not None and given.keys() != wanted.keys():
            raise self.fault(kind, key, f"has the parts {sorted(given)}, not {sorted(wanted)}")
        for name, leaf in given.items():
            like = wanted.get(name)
            if not isinstance(leaf, Tensor):
                raise self.fault(kind, name, f"is a {type(leaf).__name__}, not a tensor")
            if leaf.device != self.backend.device:
                raise self.fault(kind, name, f"is on {leaf.device}, not on {self.backend.device}")
            if leaf.shape[: len(lead)] != tuple(lead) or (like is not None and leaf.shape != like.shape):
                shape = [*lead, "..."] if like is None else like.shape
                raise self.fault(
                    kind, name, f"has shape {list(leaf.shape)}, not [{', '.join(map(str, shape))}]"
                )
            dtype = (
                like.dtype if like is not None else torch.float32 if leaf.is_floating_point() else leaf.dtype
            )
            if leaf.dtype != dtype and key not in ("learn", "weights"):
                raise self.fault(kind, name, f"is {leaf.dtype}, not {dtype}")
            if not self.backend.building and not leaf.isfinite().all():
                raise self.fault(kind, name, "is NaN or infinite")

    def check_values(self, kind: str, layout: Layout, value: Tree) -> None:
        try:
            for tensor, leaf in zip(layout.ordered(value), layout.leaves, strict=True):
                layout.expect_encodable(tensor.numpy(force=True), leaf)
        except RunError as error:
            raise RunError(f"{kind}={self.names[kind]} is at fault: its {error}") from None

    def fault(self, kind: str, name: str, what: str) -> RunError:
        return RunError(f"{kind}={self.names[kind]} is at fault: its {name} {what}.")
