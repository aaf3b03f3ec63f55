"""A model file in the place of an agent, driven as its consumer would drive it."""

import json

import numpy as np
import torch
from torch import nn

from rlharness.core.card import Arrays, Call, Card, carried, is_state
from rlharness.core.environment import Task
from rlharness.core.errors import InputError, RunError
from rlharness.core.spaces import Layout
from rlharness.core.streams import Streams
from rlharness.core.tree import Batch
from rlharness.serving.signature import Signature, cast
from rlharness.serving.steps import action_of, by_input
from rlharness.training.actors.player import Habits
from rlharness.training.inspector import Inspector


class FilePlayer(nn.Module):
    def __init__(self, card: Card, call: Call, task: Task, streams: Streams) -> None:
        super().__init__()
        if task.policy:
            raise InputError(f"{task.name} has several policies, and a file is one. Score its run instead.")
        self.card, self.call, self.task, self.signature = card, call, task, Signature(card)
        self.inspector, self.actions = Inspector(), Layout(task.action_space, "the file's action")
        present = [json.loads(wrapper)["name"] for wrapper in task.wrappers]
        if lost := [str(it.get("name")) for it in card.wrappers if it.get("name") not in present]:
            raise InputError(f"the file was trained with {', '.join(lost)}. Add that to env.wrappers.")
        self.generator = np.random.default_rng(streams.seed("noise"))
        self.state: Arrays = {it.name: it.zeros(task.num_envs) for it in card.inputs if is_state(it.name)}

    def noise(self, shape: tuple[int, int], generator: torch.Generator, habits: Habits) -> Batch:
        return {}

    def act(self, seen: Batch) -> Batch:
        ports, rows = self.signature.ports, self.task.num_envs
        leaves = by_input(self.card, seen, lambda name, value, keys: value if isinstance(value, dict) else {})
        try:
            given = {
                name: cast(it.numpy(), ports[name])
                for name, it in leaves.items()
                if name in ports and not isinstance(it, dict)
            }
            given |= self.state | {
                it.name: it.draw(rows, self.generator) for it in ports.values() if it.noise
            }
            self.signature.rows({name: array.shape for name, array in given.items()})
            answer = self.call({name: given[name] for name in ports})
            outputs = {port.name: array for port, array in zip(self.card.outputs, answer, strict=True)}
            self.actions.expect_encodable(
                arrays := self.actions.arrays(action_of(self.card, outputs), (rows,))
            )
        except (InputError, RunError) as error:
            hint = " It must return actions, not scores or logits." * isinstance(error, RunError)
            raise InputError(f"the file does not fit {self.task.name}: {error}{hint}") from error
        self.state = carried(outputs)
        return {"env_action": self.actions.tensors(arrays)}

    def review(self, rollout: Batch) -> None:
        """Each step has been checked."""
