"""Twin delayed DDPG (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016) as a special case."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from rlharness.algorithms.replay_options import ReplayConfig
from rlharness.blocks import (
    ActionValue,
    Adam,
    Critics,
    Deterministic,
    Target,
    anneal,
    bounded_actions,
    split_agent,
)
from rlharness.core import tree
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Replay
from rlharness.core.environment import Task
from rlharness.core.options import changed, option
from rlharness.core.part import Part
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class TD3Config(ReplayConfig):
    tau: float = option(0.005, above=0, at_most=1, help="Share of the way that the target networks move.")
    noise_std: float = option(0.1, at_least=0, help="Spread of the exploration, where the bounds are ±1.")
    critics: int = option(2, at_least=1, at_most=64, help="How many. A target takes the least of them.")
    delay: int = option(2, at_least=1, at_most=64, help="Steps of the critics for each of the actor.")
    target_noise: float = option(0.2, at_least=0, help="Spread of the noise on the action in a target.")
    target_noise_clip: float = option(0.5, at_least=0, help="Limit of that noise.")


@dataclass(frozen=True)
class DDPGConfig(TD3Config):
    critics: int = changed(TD3Config, "critics", 1)
    delay: int = changed(TD3Config, "delay", 1)
    target_noise: float = changed(TD3Config, "target_noise", 0.0)


class TD3(Algorithm):
    """Twin delayed deep deterministic policy gradient, for Box actions."""

    compiles = True
    agent_defaults = Algorithm.agent_defaults | {"hidden": (256, 256), "activation": "relu"}

    def __init__(self, config: TD3Config, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.critics = Critics(agent, config.critics)
        self.target_agent, self.target_critics = Target(agent), Target(self.critics)
        encoder, policy = split_agent(agent)
        self.critic_optimizer = Adam([*self.critics.parameters(), *encoder], config.lr, eps=1e-8)
        self.actor_optimizer = Adam(policy, config.lr, eps=1e-8)

    @staticmethod
    def plan(config: TD3Config) -> Replay:
        """One `learn` takes `delay` batches, so that it needs no branch on whose turn it is."""
        plan, delay = config.plan(), config.delay
        return replace(plan, batch_size=delay * plan.batch_size, train_every=delay * plan.train_every)

    @staticmethod
    def head(config: TD3Config, task: Task) -> Deterministic:
        name = "ddpg" if isinstance(config, DDPGConfig) else "td3"
        return Deterministic(bounded_actions(task, name), config.noise_std)

    def agent_replaced(self) -> None:
        self.target_agent.follow(self.agent, 1.0)

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": ActionValue(self.critics)}

    def schedule(self, progress: float) -> None:
        for optimizer in (self.critic_optimizer, self.actor_optimizer):
            optimizer.lr.fill_(anneal(self.config.lr, self.config.lr_final_share, progress))

    def learning_noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return self.agent.head.noise(shape, generator)

    @torch.no_grad()
    def targets(self, batch: Batch) -> Tensor:
        config, actor, critics = self.config, self.target_agent.network, self.target_critics.network
        features, limit = actor.recall(batch["next"]), config.target_noise_clip
        noise = (config.target_noise * batch["noise"]).clamp(-limit, limit)
        action = (actor.unroll(batch["next"], features) + noise).clamp(-1, 1)
        return batch["reward"] + batch["discount"] * critics(features, action).amin(0)

    def train_critics(self, batch: Batch) -> Batch:
        features = self.agent.recall(batch)
        fitted = self.critics.fit(self.critic_optimizer, features, batch, batch["target"])
        return fitted | {"features": features.detach()}

    def learn(self, batch: Batch) -> Batch:
        batch = batch | {"target": self.targets(batch)}
        parts = list(tree.cut(batch, lambda leaf: leaf.chunk(self.config.delay, 1)))
        steps = [self.train_critics(part) for part in parts]

        features = steps[-1]["features"]  # detached, so only the critics train the encoder
        actor_loss = -self.critics(features, self.agent.unroll(parts[-1], features), count=1).mean()
        self.actor_optimizer.step(actor_loss)

        self.target_agent.follow(self.agent, self.config.tau)
        self.target_critics.follow(self.critics, self.config.tau)
        return {
            "critic_loss": steps[-1]["critic_loss"],
            "actor_loss": actor_loss.detach(),
            "error": torch.cat([step["error"] for step in steps], 1),
        }


class DDPG(TD3):
    """Deep deterministic policy gradient, for Box actions: TD3 with one critic, no delay and no smoothing."""
