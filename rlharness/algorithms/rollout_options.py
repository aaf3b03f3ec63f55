"""The options that A2C and PPO share."""

from dataclasses import dataclass

from rlharness.core.options import option


@dataclass(frozen=True)
class RolloutConfig:
    lr: float = option(3e-4, above=0, help="Adam's learning rate.")
    lr_final_share: float = option(1.0, at_least=0, help="Share of lr left at schedule_steps.")
    gamma: float = option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    gae_lambda: float = option(0.95, at_least=0, at_most=1, help="0 trusts the critic, 1 the rewards.")
    rollout_steps: int = option(256, at_least=1, help="Steps in each environment for one iteration.")
    value_weight: float = option(0.5, at_least=0, help="Weight of the critic's squared error.")
    entropy_weight: float = option(0.0, at_least=0, help="Weight of the bonus for a less certain policy.")
    max_grad_norm: float | None = option(0.5, above=0, help="Clip the gradient to this norm.")
    normalize_advantages: bool = option(True, help="Standardise advantages within each minibatch.")
    normalize_reward: bool = option(True, help="Divide rewards by the running spread of the return.")
    initial_std: float = option(0.5, above=0, help="First spread of Box actions, where the bounds are ±1.")
