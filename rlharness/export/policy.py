"""An agent behind the inputs and outputs of a model file."""

import torch
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.tree import Batch


def decide(agent: Agent, seen: Batch) -> Batch:
    """One greedy step."""
    params, next_state = agent(
        seen["obs"], seen["state"], seen["is_first"], seen["info"], seen.get(masks.KEY)
    )
    return {
        "params": params,
        "next_state": next_state,
        "env_action": agent.head.to_env(agent.head.mode(params)),
    }


def inputs_of(agent: Agent, transitions: Batch) -> Batch:
    """What a model file takes. Only an agent with memory needs to know where episodes start."""
    inputs = {"obs": transitions["obs"]}
    if agent.takes_mask:
        inputs[masks.KEY] = transitions[masks.KEY]
    inputs["info"] = {key: transitions["info"][key] for key in agent.task.info_space}
    return inputs | {name: transitions[name] for name in ("state", "is_first") if transitions["state"]}


def outputs_of(transitions: Batch) -> Batch:
    """What a model file must return."""
    return {
        "actions": transitions["env_action"],
        "next_state": transitions["next_state"],
        **transitions["extra"],
    }


class Policy(nn.Module):
    """The greedy policy, from flat tensors to flat tensors. `sample` shows their structure."""

    def __init__(self, agent: Agent, sample: Batch) -> None:
        super().__init__()
        self.agent = agent.requires_grad_(False)  # or else TorchScript's outputs would refuse .numpy()
        # Two rows, because a tracer takes a batch axis of one to be fixed.
        example = tree.apply(lambda leaf: leaf[[0, -1]], sample)
        self.structure = inputs_of(agent, example)
        self.inputs, self.outputs = tree.named(self.structure), tree.named(outputs_of(example))
        self.eval()

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        is_first = tensors[0].new_zeros(tensors[0].shape[0], dtype=torch.bool)
        decided = decide(
            self.agent, {"state": {}, "is_first": is_first} | tree.rebuild(self.structure, iter(tensors))
        )
        outputs = tree.named(
            outputs_of(decided | {"extra": self.agent.head.extra_outputs(decided["params"])})
        )
        return tuple(outputs[name] for name in self.outputs)
