"""The options that all algorithms with a replay buffer have."""

from dataclasses import dataclass

from rlharness.core.algorithm import Replay
from rlharness.core.errors import InputError
from rlharness.core.hooks import Choice
from rlharness.core.options import option, plugin_option


@dataclass(frozen=True)
class ReplayConfig:
    lr: float = option(1e-3, above=0, help="Adam's learning rate.")
    lr_final_share: float = option(1.0, at_least=0, help="Share of lr left at schedule_steps.")
    gamma: float = option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    n_step: int = option(1, at_least=1, at_most=1024, help="Rewards in a target, before it bootstraps.")
    buffer: Choice = plugin_option("buffer", "uniform", help="uniform, prioritised or reservoir.")
    buffer_size: int = option(1_000_000, at_least=1, help="Transitions that the buffer holds.")
    batch_size: int = option(256, at_least=1, help="Transitions in one gradient step.")
    learning_starts: int = option(1000, at_least=0, help="Steps before the first gradient step.")
    train_every: float = option(1.0, at_least=0.001, help="Steps for each gradient step. 0.5: two for each.")
    rollout_steps: int | None = option(
        None, at_least=1, help="Steps in each environment between bouts of learning. null: for 128 updates."
    )
    hold_noise: int = option(
        1, at_least=1, help="Steps for which exploration keeps one draw, within algo.rollout_steps."
    )

    def __post_init__(self) -> None:
        if self.rollout_steps and self.hold_noise > self.rollout_steps:
            raise InputError(
                f"algo.hold_noise={self.hold_noise} must be at most algo.rollout_steps={self.rollout_steps}."
            )

    def plan(self) -> Replay:
        return Replay(
            steps=self.rollout_steps,
            batch_size=self.batch_size,
            train_every=self.train_every,
            learning_starts=self.learning_starts,
            buffers={"replay": (self.buffer, self.buffer_size)},
            gamma=self.gamma,
            n_step=self.n_step,
            hold_noise=self.hold_noise,
        )
