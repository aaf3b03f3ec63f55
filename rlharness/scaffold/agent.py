"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from dataclasses import dataclass

from torch import Tensor, nn

import rlharness
from rlharness import Batch, Tree, blocks

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.AgentConfig):
    width: int = rlharness.option(64, at_least=1, help="Units in each hidden layer.")


class ExampleAgent(rlharness.Agent):
    """Encodes any observation as a vector, and answers with two hidden layers."""

    def __init__(self, config: ExampleConfig, task: rlharness.Task, head: rlharness.Head) -> None:
        super().__init__(config, task, head)
        self.encoder = blocks.Encoder(task.observation_space, config.normalize_obs)
        self.policy = self.network(self.encoder.size, head.size)

    def network(self, inputs: int, outputs: int) -> nn.Module:
        width = self.config.width
        hidden = nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
        return nn.Sequential(*hidden, nn.Linear(width, outputs))

    def perceive(self, obs: Tree, state: Batch, info: Batch) -> tuple[Tensor, Batch]:
        """It must change nothing. For memory, define `initial_state`, and return the next state here."""
        return self.encoder(obs), state

    def respond(self, features: Tensor) -> Tensor:
        return self.policy(features)

    def critic(self) -> nn.Module:
        return self.network(self.encoder.size, 1)

    def action_critic(self, action_size: int) -> nn.Module:
        return self.network(self.encoder.size + action_size, 1)

    def update_normalizers(self, rollout: Batch) -> None:
        self.encoder.preprocess.update(rollout["obs"], rollout["valid"])


@rlharness.hookimpl
def rlharness_agents() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleAgent)]
