"""`debug=true`: checks what each component hands on, and names the one at fault. It only reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.backend import Backend
from rlharness.core.environment import Task
from rlharness.core.errors import RunError
from rlharness.core.spaces import Layout, action_dtype
from rlharness.core.streams import preserved_globals
from rlharness.core.tree import Batch, Tree

FLAGS = ("is_first", "terminated", "truncated", "valid", "life_lost")
OWNERS = dict.fromkeys((*FLAGS, "obs", "next_obs", "reward", "score", masks.KEY, masks.NEXT_KEY), "env")
OWNERS |= dict.fromkeys(("params", "state", "next_state"), "agent")  # all else is the algorithm's


class Inspector:
    """Trusts every component."""

    def attach(self, agent: Agent) -> None: ...

    def step(self, values: Batch) -> None: ...

    def agent(self, params: Tree, state: Batch, next_state: Batch) -> None: ...

    def rollout(self, rollout: Batch, agent: Agent) -> None: ...

    def prepared(self, data: Batch, shape: Sequence[int]) -> None: ...

    def given(self, batch: Batch) -> None: ...

    def learned(self, metrics: Batch, algorithm: nn.Module) -> None: ...


class Strict(Inspector):
    def __init__(self, names: Mapping[str, str], task: Task, backend: Backend) -> None:
        """`names` holds the plugin of each kind."""
        self.names = {kind: f"{kind}={name}" for kind, name in names.items()} | {"loop": "your loop"}
        self.backend, self.rows = backend, task.num_envs
        self.layouts = {key: Layout(task.observation_space, key) for key in ("obs", "next_obs")}
        self.layouts["env_action"] = actions = Layout(task.action_space, "env_action")

        def example(dtype: torch.dtype, *shape: int) -> Tensor:
            return torch.zeros(self.rows, *shape, dtype=dtype)

        self.examples = {
            **dict.fromkeys(("obs", "next_obs"), self.layouts["obs"].zeros(self.rows)),
            **dict.fromkeys(("reward", "score"), example(torch.float32)),
            **dict.fromkeys(FLAGS, example(torch.bool)),
            **dict.fromkeys(
                (masks.KEY, masks.NEXT_KEY), example(torch.bool, masks.MaskLayout(task.action_space).size)
            ),
            "env_action": tree.apply(lambda space: example(action_dtype(space), *space.shape), actions.tree),
        }

    def attach(self, agent: Agent) -> None:
        """Look at the agent's outputs while it learns, when the algorithm is the one that calls it."""

        def look(head: nn.Module, outputs: tuple[Tensor]) -> None:
            if head.training:
                self.check_weights(agent)
                self.check("agent", "output in train mode", outputs[0], ())

        agent.head.register_forward_pre_hook(look)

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
        for step in tree.unbind(rollout):  # native code, and a host's `play`, leave out the checks above
            self.step(step)
        with torch.no_grad(), preserved_globals():
            again = tree.named(agent.unroll(rollout), "params")
        for name, recorded in tree.named(rollout["params"], "params").items():
            if not torch.allclose(again[name], recorded, rtol=1e-3, atol=1e-3):
                raise self.fault("agent", f"{name} differs between collection and unroll.")

    def prepared(self, data: Batch, shape: Sequence[int]) -> None:
        self.check("algo", "prepare", data, shape)

    def given(self, batch: Batch) -> None:
        self.check("loop", "batch", batch | {"state": {}}, batch["valid"].shape)

    def learned(self, metrics: Batch, algorithm: nn.Module) -> None:
        self.check_finite("algo", tree.named(metrics, "learn"))
        self.check_weights(algorithm)

    def check_weights(self, module: nn.Module) -> None:
        self.check_finite("algo", {f"update of {name}": it for name, it in module.named_parameters()})

    def check(self, kind: str, key: str, value: Tree, lead: Sequence[int], example: Tree = None) -> None:
        """`lead` is the leading shape, and any `example` has the structure, shapes and dtypes."""
        given, wanted = tree.named(value, key), tree.named(example, key)
        if example is not None and given.keys() != wanted.keys():
            raise self.fault(kind, f"{key} has the parts {sorted(given)}, not {sorted(wanted)}.")
        for name, leaf in given.items():
            if what := self.misfit(leaf, lead, wanted.get(name)):
                raise self.fault(kind, f"{name} {what}.")
        self.check_finite(kind, given)

    def misfit(self, leaf: Any, lead: Sequence[int], like: Tensor | None) -> str | None:
        if not isinstance(leaf, Tensor):
            return f"is a {type(leaf).__name__}, not a tensor"
        if leaf.device != self.backend.device:
            return f"is on {leaf.device}, not on {self.backend.device}"
        if like is None:
            fits, shape = leaf.shape[: len(lead)] == tuple(lead), [*lead, "..."]
            dtype = torch.float32 if leaf.is_floating_point() else leaf.dtype
        else:
            fits, shape, dtype = leaf.shape == like.shape, list(like.shape), like.dtype
        if not fits:
            return f"has shape {list(leaf.shape)}, not [{', '.join(map(str, shape))}]"
        return None if leaf.dtype == dtype else f"is {leaf.dtype}, not {dtype}"

    def check_finite(self, kind: str, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            if not (self.backend.building or tensor.isfinite().all()):
                raise self.fault(kind, f"{name} is NaN or infinite.")

    def check_values(self, kind: str, layout: Layout, value: Tree) -> None:
        try:
            layout.expect_encodable([tensor.numpy(force=True) for tensor in layout.ordered(value)])
        except RunError as error:
            raise self.fault(kind, str(error)) from None

    def fault(self, kind: str, what: str) -> RunError:
        return RunError(f"{self.names[kind]} is at fault: its {what}")
