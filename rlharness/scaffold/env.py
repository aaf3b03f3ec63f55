"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

from dataclasses import dataclass
from pathlib import Path

from gymnasium import spaces
from torch import Tensor

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.EnvironmentConfig):
    speed: float = rlharness.option(0.1, above=0, at_most=1, help="How far one step goes.")


class ExampleEnvironment(rlharness.TensorEnvironment):
    """Catch a target on a line. The state is your place and the target's, with one row for each episode."""

    observation_space = spaces.Box(-1.0, 1.0, (2,))
    action_space = spaces.Discrete(3)  # left, stay, right
    time_limit = 50
    noise_size = 2  # uniform numbers for each row, which are all the chance that it needs

    def start(self, noise: Tensor) -> Tensor:
        return 2 * noise - 1

    def advance(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next state, the reward, and whether the episode has terminated."""
        state[:, 0] = (state[:, 0] + self.config.speed * (action - 1)).clamp(-1, 1)
        distance = (state[:, 0] - state[:, 1]).abs()
        return state, -distance, distance < self.config.speed


@rlharness.hookimpl
def rlharness_environments() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleEnvironment)]


@rlharness.hookimpl
def rlharness_configs() -> list[Path]:
    return [Path(__file__).with_name("conf")]
