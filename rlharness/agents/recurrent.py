"""Agents that learn what to remember. The policy and the critics see the memory beside the present."""

from dataclasses import dataclass

from rlharness import blocks
from rlharness.agents.feedforward import Auto, AutoConfig
from rlharness.core.errors import InputError
from rlharness.core.options import option


@dataclass(frozen=True)
class RecurrentConfig(AutoConfig):
    memory: int = option(64, at_least=1, help="Width of the memory.")
    span: int = option(16, at_least=1, help="Length of the sequences that gradients flow through.")


class GRU(Auto):
    """As auto, with a gated recurrent unit."""

    def new_memory(self, inputs: int) -> blocks.Memory:
        return blocks.GRU(inputs, self.config.memory)


class LSTM(Auto):
    """As auto, with a long short-term memory."""

    def new_memory(self, inputs: int) -> blocks.Memory:
        return blocks.LSTM(inputs, self.config.memory)


@dataclass(frozen=True)
class TransformerConfig(RecurrentConfig):
    window: int = option(
        16, at_least=2, at_most=1024, help="Steps that a layer attends to, with the present."
    )
    layers: int = option(1, at_least=1, help="Attention layers.")
    heads: int = option(4, at_least=1, help="Attention heads in a layer.")

    def __post_init__(self) -> None:
        if self.memory % self.heads:
            raise InputError(f"agent.memory={self.memory} must be a multiple of agent.heads={self.heads}.")


class Transformer(Auto):
    """As auto, with attention to a window of the episode's history."""

    def new_memory(self, inputs: int) -> blocks.Memory:
        config = self.config
        return blocks.Transformer(inputs, config.memory, config.window, config.layers, config.heads)
