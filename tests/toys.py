"""Plugins for tests: probes whose right values are known, and parts that are broken on purpose."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import rlharness
from rlharness import (
    Agent,
    AgentConfig,
    Algorithm,
    EnvironmentConfig,
    Plugin,
    Rollouts,
    TensorEnvironment,
    option,
)
from rlharness.agents.feedforward import MLP
from rlharness.agents.network import NetworkConfig
from rlharness.algorithms.pg import PG, PGConfig
from rlharness.algorithms.ppo import PPO, PPOConfig
from rlharness.blocks import Encoder, policy_head


@dataclass(frozen=True)
class ChainConfig(EnvironmentConfig):
    ends: bool = option(True, help="Whether the third step terminates. If not, the time limit truncates it.")
    box: bool = option(False, help="Whether the actions are a Box.")


class Chain(TensorEnvironment):
    """States 0, 1, 2 and 3 in turn, whatever the action, with a reward of 1 for each step."""

    observation_space = spaces.Discrete(4)
    time_limit = 3

    def __init__(self, config, streams):
        self.action_space = spaces.Box(-1.0, 1.0, (1,)) if config.box else spaces.Discrete(2)
        super().__init__(config, streams)

    def start(self, noise):
        return torch.zeros(len(noise), dtype=torch.int64)

    def advance(self, state, action, noise):
        return state + 1, torch.ones(len(state)), (state == 2) & self.config.ends


class Still(Chain):
    """One state, a reward of 1 for each step, and no end but the time limit."""

    def advance(self, state, action, noise):
        return state, torch.ones(len(state)), state > 0


class Match(TensorEnvironment):
    """One step, which pays 1 if the action equals the observation."""

    observation_space = action_space = spaces.Discrete(3, start=-1)
    time_limit = 1
    noise_size = 1

    def start(self, noise):
        return (3 * noise[:, 0]).long() - 1

    def advance(self, state, action, noise):
        return state, (action == state).float(), state == state


class Aim(TensorEnvironment):
    """One step, whose best action is 12 plus the observation."""

    observation_space = spaces.Box(-1.0, 1.0, (1,))
    action_space = spaces.Box(10.0, 16.0, (1,))
    time_limit = 1
    noise_size = 1

    def start(self, noise):
        return 2 * noise - 1

    def advance(self, state, action, noise):
        return state, -(action - 12 - state)[:, 0].square(), state[:, 0] < 2


class ColumnReward(Aim):
    def advance(self, state, action, noise):
        state, reward, terminated = super().advance(state, action, noise)
        return state, reward[:, None], terminated


class Recall(TensorEnvironment):
    """Shows a bit at the first step, and pays for repeating it at the third."""

    compiles = True
    observation_space = spaces.Box(-1.0, 1.0, (1,))
    action_space = spaces.Discrete(2)
    time_limit = 3
    noise_size = 1

    def start(self, noise):
        return torch.cat([(noise > 0.5).float(), torch.zeros_like(noise)], 1)

    def advance(self, state, action, noise):
        bit, time = state.unbind(1)
        return torch.stack([bit, time + 1], 1), ((time == 2) & (action == bit)).float(), time == 2

    def sense(self, state):
        return (2 * state[:, :1] - 1) * (state[:, 1:] == 0)


class Recurrent(Agent):
    """Memory as a plugin writes it, one step at a time. It starts from the sum of the episode's info."""

    compiles = True

    def __init__(self, config, task, head):
        super().__init__(config, task, head)
        self.encoder = Encoder(task.observation_space, normalize=False)
        self.cell, self.network = nn.GRUCell(self.encoder.size, 8), nn.Linear(8, head.size)

    def initial_state(self, is_first, info):
        start = sum(
            info[key].reshape(is_first.shape[0], -1).sum(1, keepdim=True) for key in self.task.info_space
        )
        return {"hidden": is_first.new_zeros(is_first.shape[0], 8, dtype=torch.float32) + start}

    def perceive(self, obs, state, info):
        hidden = self.cell(self.encoder(obs), state["hidden"])
        return hidden, {"hidden": hidden}

    def respond(self, features):
        return self.network(features)

    def critic(self):
        return nn.Linear(8, 1)


class Linear(Agent):
    def __init__(self, config, task, head):
        super().__init__(config, task, head)
        self.network = nn.Linear(*task.observation_space.shape, head.size)

    def respond(self, features):
        return self.network(features)

    def critic(self):
        return nn.Linear(self.network.in_features, 1)


class Branching(MLP):
    """A tracer keeps only the branch that its example takes."""

    compiles = False

    def respond(self, features):
        return super().respond(features) if features[0, 0] > 0 else 1 - super().respond(features)


class Plain(Algorithm):
    """Breaks every rule for compiled steps, and keeps state in every kind of place."""

    def __init__(self, config, agent, task):
        super().__init__(config, agent, task)
        self.temperature = torch.zeros(1, requires_grad=True)
        self.optimizers = {"all": torch.optim.Adam([*agent.parameters(), self.temperature], config.lr)}
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizers["all"], 2, 0.5)
        self.generators = [np.random.default_rng(1), random.Random(2), torch.Generator().manual_seed(3)]
        self.losses = []

    @staticmethod
    def plan(config):
        return Rollouts(16, 32)

    @staticmethod
    def head(config, task):
        return policy_head(task)

    def explore(self, params, noise):
        return {"action": torch.distributions.Categorical(logits=params).sample()}

    def prepare(self, rollout):
        return {name: rollout[name] for name in ("action", "reward")}

    def learn(self, batch):
        numpy, python, generator = self.generators
        jitter = numpy.random() + python.random() + torch.rand(1, generator=generator).item()
        jitter += np.random.rand() + random.random() + sum(self.losses)
        log_prob = torch.distributions.Categorical(logits=self.agent.unroll(batch)).log_prob(batch["action"])
        loss = -(log_prob * (batch["reward"] + jitter + self.temperature)).mean()
        self.optimizers["all"].zero_grad()
        loss.backward()
        self.optimizers["all"].step()
        self.scheduler.step()
        self.losses.append(loss.item() / 100)
        return {"loss": loss.item()}


class Skilled(PPO):
    """Draws a skill for each episode. Its first row is greedy, and its last acts at random."""

    @staticmethod
    def episode_info(config, shape, generator):
        row = torch.arange(shape[1], device=generator.device).expand(shape)
        skill = torch.rand(*shape, 3, generator=generator, device=generator.device)
        return {"skill": skill, "greedy": row == 0, "epsilon": (row == shape[1] - 1).float()}


class Secretive(PG):
    """Keeps state where no checkpoint can see it."""

    def __init__(self, config, agent, task):
        super().__init__(config, agent, task)
        self.calls = itertools.count(1)

    def schedule(self, progress):
        self.optimizer.lr.fill_(0.01 / next(self.calls))


class Peeking(PG):
    """Declares that it compiles, and does not."""

    def explore(self, params, noise):
        return super().explore(params, noise * float(params.sum() < 0))


@rlharness.hookimpl
def rlharness_environments():
    plain = [
        Plugin(cls.__name__.lower(), EnvironmentConfig, cls) for cls in (Match, Aim, ColumnReward, Recall)
    ]
    return [Plugin("chain", ChainConfig, Chain), Plugin("still", ChainConfig, Still), *plain]


@rlharness.hookimpl
def rlharness_agents():
    mlps = [Plugin(cls.__name__.lower(), NetworkConfig, cls) for cls in (Recurrent, Branching)]
    return [Plugin("linear", AgentConfig, Linear), *mlps]


@rlharness.hookimpl
def rlharness_algorithms():
    plain = [Plugin(cls.__name__.lower(), PGConfig, cls) for cls in (Plain, Secretive, Peeking)]
    return [Plugin("skilled", PPOConfig, Skilled), *plain]
