from dataclasses import dataclass

from torch import Tensor, nn

from rlharness.blocks import Activation, FlatEncoder, ValueNetwork, mlp
from rlharness.core.agent import Agent, AgentConfig
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.spaces import Space
from rlharness.core.tree import Batch, Tree


@dataclass(frozen=True)
class MLPConfig(AgentConfig):
    hidden: tuple[int, ...] = option((64, 64), at_least=1, help="Widths of the hidden layers.")
    activation: Activation = option("tanh", help="After each hidden layer: tanh, relu, elu or silu.")


class MLP(Agent):
    """A fully connected network without memory."""

    compiles = True

    def __init__(self, config: MLPConfig, observation_space: Space, head: Head) -> None:
        super().__init__(config, observation_space, head)
        self.encoder = FlatEncoder(observation_space, config.normalize_obs)
        # Small outputs make the first policy nearly uniform.
        self.network = mlp([self.encoder.size, *config.hidden, head.size], config.activation, 0.01)

    def respond(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        return self.network(self.encoder(obs)), state

    def critic(self) -> nn.Module:
        return ValueNetwork(self.encoder, self.config.hidden, self.config.activation)

    def update_normalizers(self, obs: Tree, valid: Tensor) -> None:
        self.encoder.update(obs, valid)
