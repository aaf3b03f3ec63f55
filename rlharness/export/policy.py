"""An agent behind the inputs and outputs of a model file."""

import torch
from torch import Tensor, nn

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.part import Part
from rlharness.core.tree import Batch, Tree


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


class Policy(nn.Module):
    """The greedy policy, from flat tensors to flat tensors. Subclasses answer otherwise.

    A `record` is a batch of steps as evaluation plays them.
    """

    stem = "policy"

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def shape_after(self, record: Batch) -> None:
        """Take over the structure of the inputs and outputs."""
        self.inputs = tree.apply(lambda _: None, self.given(record, torch.Generator()))
        self.outputs = list(tree.named(self.wanted(record | self.given(record, torch.Generator()))))
        self.requires_grad_(False).eval()  # or else TorchScript's outputs would refuse .numpy()

    def given(self, record: Batch, generator: torch.Generator) -> Batch:
        """What the file takes. Only an agent with memory needs to know where episodes start."""
        inputs = {"obs": record["obs"]}
        if self.agent.takes_mask:
            inputs[masks.KEY] = record[masks.KEY]
        inputs["info"] = {key: record["info"][key] for key in self.agent.task.info_space}
        return inputs | {name: record[name] for name in ("state", "is_first") if record["state"]}

    def wanted(self, record: Batch) -> Batch:
        """What the file must return, for a record that also holds what it is `given`."""
        return {"actions": record["env_action"], "next_state": record["next_state"], **record["extra"]}

    def answer(self, seen: Batch) -> Batch:
        decided = decide(self.agent, seen)
        return self.wanted(seen | decided | {"extra": self.agent.head.extra_outputs(decided["params"])})

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        is_first = tensors[0].new_zeros(tensors[0].shape[0], dtype=torch.bool)
        seen = {"state": {}, "is_first": is_first} | tree.rebuild(self.inputs, iter(tensors))
        outputs = tree.named(self.answer(seen))
        return tuple(outputs[name] for name in self.outputs)


class SampledPolicy(Policy):
    """It samples, and takes the randomness as an input, so that it stays a function."""

    def given(self, record: Batch, generator: torch.Generator) -> Batch:
        noise = self.agent.head.noise(record["is_first"].shape, generator)
        return super().given(record, generator) | {"noise": noise}

    def wanted(self, record: Batch) -> Batch:
        head = self.agent.head
        action = head.to_env(head.sample(record["params"], record["noise"]))
        return super().wanted(record | {"env_action": action})


class PartPolicy(Policy):
    """It answers with a part of the algorithm. Evaluation runs none, so it vouches only for the state."""

    def __init__(self, agent: Agent, name: str, part: Part) -> None:
        super().__init__(agent)
        self.stem, self.part = name, part

    def given(self, record: Batch, generator: torch.Generator) -> Batch:
        action: Tree = record["env_action"] if self.part.takes_action else {}
        return super().given(record, generator) | {"action": action}

    def wanted(self, record: Batch) -> Batch:
        return self.answer(record) | {"next_state": record["next_state"]}

    def answer(self, seen: Batch) -> Batch:
        agent, obs, info = self.agent, seen["obs"], seen["info"]
        features, state = agent.perceive(obs, agent.restart(seen["state"], seen["is_first"], info), info)
        step = {
            "features": features,
            "params": agent.distribution(features, agent.legal(obs, seen.get(masks.KEY))),
        }
        if self.part.takes_action:
            step["action"] = agent.head.from_env(seen["action"])
        return self.part(step) | {"next_state": state}
