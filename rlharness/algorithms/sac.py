"""Soft actor-critic (Haarnoja et al., 2018), with twin critics and a learned temperature."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from rlharness.algorithms.replay_options import ReplayConfig
from rlharness.blocks import (
    ActionValue,
    Adam,
    Critics,
    SquashedGaussian,
    Target,
    anneal,
    bounded_actions,
    split_agent,
)
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm, Replay
from rlharness.core.environment import Task
from rlharness.core.options import changed, option
from rlharness.core.part import Part
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class SACConfig(ReplayConfig):
    lr: float = changed(ReplayConfig, "lr", 3e-4)
    tau: float = option(0.005, above=0, at_most=1, help="Share of the way that the target critics move.")
    temperature: float = option(1.0, above=0, help="First weight of entropy against reward.")
    learn_temperature: bool = option(True, help="Steer the temperature toward the target entropy.")
    target_entropy: float = option(-1.0, help="For each number of an action, where the bounds are ±1.")


class SAC(Algorithm):
    """Soft actor-critic, for Box actions."""

    compiles = True
    agent_defaults = Algorithm.agent_defaults | {"hidden": (256, 256), "activation": "relu"}
    log_temperature: Tensor

    def __init__(self, config: SACConfig, agent: Agent, task: Task) -> None:
        super().__init__(config, agent, task)
        self.critics = Critics(agent, 2)
        self.target = Target(self.critics)
        if config.learn_temperature:
            self.log_temperature = nn.Parameter(torch.tensor(config.temperature).log())
        else:  # as a parameter, init_from would overrule the config
            self.register_buffer("log_temperature", torch.tensor(config.temperature).log())
        encoder, policy = split_agent(agent)
        self.critic_optimizer = Adam([*self.critics.parameters(), *encoder], config.lr, eps=1e-8)
        self.actor_optimizer = Adam([*policy, *self.parameters(recurse=False)], config.lr, eps=1e-8)

    @staticmethod
    def plan(config: SACConfig) -> Replay:
        return config.plan()

    @staticmethod
    def head(config: SACConfig, task: Task) -> SquashedGaussian:
        return SquashedGaussian(bounded_actions(task, "sac"))

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"critic": ActionValue(self.critics)}

    def schedule(self, progress: float) -> None:
        for optimizer in (self.critic_optimizer, self.actor_optimizer):
            optimizer.lr.fill_(anneal(self.config.lr, self.config.lr_final_share, progress))

    def learning_noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Batch:
        return {name: self.agent.head.noise(shape, generator) for name in ("now", "next")}

    def act(self, batch: Batch, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        head = cast(SquashedGaussian, self.agent.head)
        return head.sample_with_log_prob(self.agent.unroll(batch, features), noise)

    def learn(self, batch: Batch) -> Batch:
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            features = self.agent.recall(batch["next"])
            action, log_prob = self.act(batch["next"], features, batch["noise"]["next"])
            future = self.target.network(features, action).amin(0) - temperature * log_prob
            target = batch["reward"] + batch["discount"] * future

        features = self.agent.recall(batch)
        fitted = self.critics.fit(self.critic_optimizer, features, batch, target)

        features = features.detach()  # only the critics train the encoder
        action, log_prob = self.act(batch, features, batch["noise"]["now"])
        actor_loss = (temperature * log_prob - torch.minimum(*self.critics(features, action))).mean()
        entropy = -log_prob.detach().mean()
        surplus = entropy - self.config.target_entropy * action.shape[-1]
        self.actor_optimizer.step(actor_loss + self.log_temperature * surplus)

        self.target.follow(self.critics, self.config.tau)
        return fitted | {"actor_loss": actor_loss.detach(), "entropy": entropy, "temperature": temperature}
