"""REINFORCE (Williams, 1992): make actions likelier in proportion to the return that followed them."""

from dataclasses import dataclass

from rlharness.blocks import Adam, anneal, discounted_returns, masked_mean, policy_head, standardize
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Episodes
from rlharness.core.environment import Task
from rlharness.core.head import Head
from rlharness.core.options import option
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class PGConfig:
    lr: float = option(5e-3, above=0, help="Adam's learning rate.")
    lr_final_share: float = option(1.0, at_least=0, help="Share of lr left at schedule_steps.")
    gamma: float = option(0.99, at_least=0, at_most=1, help="Discount for each step of delay.")
    normalize_returns: bool = option(True, help="Standardise returns over the iteration, as a baseline.")
    entropy_weight: float = option(0.0, at_least=0, help="Weight of the bonus for a less certain policy.")
    max_grad_norm: float | None = option(None, above=0, help="Clip the gradient to this norm.")
    initial_std: float = option(0.5, above=0, help="First spread of Box actions, where the bounds are ±1.")
    minibatch_size: int = option(
        32768, at_least=1, help="Most transitions in one gradient step. An iteration with more takes several."
    )


class PG(Algorithm):
    """REINFORCE with Adam, on whole episodes."""

    compiles = True

    def __init__(self, config: PGConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.optimizer = Adam(agent.parameters(), config.lr, config.max_grad_norm)

    @staticmethod
    def plan(config: PGConfig) -> Episodes:
        return Episodes(config.minibatch_size)

    @staticmethod
    def head(config: PGConfig, task: Task) -> Head:
        return policy_head(task, config.initial_std)

    def schedule(self, progress: float) -> None:
        self.optimizer.lr.fill_(anneal(self.config.lr, self.config.lr_final_share, progress))

    def prepare(self, rollout: Batch) -> Batch:
        done = rollout["terminated"] | rollout["truncated"]
        returns = discounted_returns(rollout["reward"], done, self.config.gamma)
        if self.config.normalize_returns:
            returns = standardize(returns, rollout["valid"])
        return {"action": rollout["action"], "return": returns}

    def learn(self, batch: Batch) -> Batch:
        head, valid = self.agent.head, batch["valid"]
        params = self.agent.unroll(batch)
        policy_loss = -masked_mean(head.log_prob(params, batch["action"]) * batch["return"], valid)
        entropy = masked_mean(head.entropy(params), valid)
        grad_norm = self.optimizer.step(policy_loss - self.config.entropy_weight * entropy)
        return {"policy_loss": policy_loss.detach(), "entropy": entropy.detach(), "grad_norm": grad_norm}
