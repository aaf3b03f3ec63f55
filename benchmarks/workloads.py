"""The work that every library is given. The peers' environment imports this too."""

from typing import Any, NamedTuple

import gymnasium
from gymnasium.wrappers import TransformObservation

REPLAY = {"learning_starts": 0, "buffer_size": 10_000}  # rejax slows down in proportion to its buffer
GYMNASIUM_IDS = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1"}  # of our tensor environments


class Workload(NamedTuple):
    """PPO and A2C have tanh networks, and the others ReLU."""

    algo: str
    env: str
    envs: int
    options: dict[str, Any]  # of the algorithm, by our names
    steps: dict[str, int]  # for each library, enough for a few seconds
    hidden: tuple[int, ...] = (64, 64)  # of the policy and of each critic, which share no layer
    agent: str = "auto"
    more: tuple[str, ...] = ()  # overrides that the peers have no match for

    @property
    def id(self) -> str:
        return GYMNASIUM_IDS.get(self.env, self.env)

    @property
    def replays(self) -> bool:
        return "batch_size" in self.options

    def overrides(self) -> list[str]:
        options = self.options | (REPLAY if self.replays else {})
        return [
            *(f"algo={self.algo}", "preset=none", "eval.every=0", "checkpoint.every=0", "eval.episodes=1"),
            *(f"env={self.env}", f"env.num_envs={self.envs}"),
            *(f"agent={self.agent}", f"agent.hidden=[{','.join(map(str, self.hidden))}]"),
            *(f"algo.{name}={value}" for name, value in options.items()),
            *self.more,
        ]


def ppo(env: str, envs: int, steps: int, minibatch: int, epochs: int, **iterations: int) -> Workload:
    options = {"rollout_steps": steps, "minibatch_size": minibatch, "epochs": epochs}
    return Workload("ppo", env, envs, options, {key: it * envs * steps for key, it in iterations.items()})


def replay(algo: str, env: str, envs: int, batch: int, every: int, **steps: int) -> Workload:
    hidden = (64, 64) if algo == "dqn" else (256, 256)
    return Workload(algo, env, envs, {"batch_size": batch, "train_every": every}, steps, hidden)


def split_cartpole() -> gymnasium.Env:
    """CartPole with a Dict observation."""
    env, parts = gymnasium.make("CartPole-v1"), {"cart": slice(2), "pole": slice(2, 4)}
    low, high = env.observation_space.low, env.observation_space.high
    space = gymnasium.spaces.Dict({key: gymnasium.spaces.Box(low[it], high[it]) for key, it in parts.items()})
    return TransformObservation(env, lambda obs: {key: obs[it] for key, it in parts.items()}, space)


gymnasium.register("SplitCartPole-v0", split_cartpole, max_episode_steps=500)

TARGETS = {
    "ppo-gym": ppo("CartPole-v1", 1, 2048, 64, 10, compiled=25, eager=4, sb3=3, sbx=3),
    "ppo-small": ppo("cartpole", 4, 128, 128, 4, compiled=1000, eager=40, sb3=30, sbx=40, rejax=1000),
    "ppo-wide": ppo("cartpole", 256, 32, 2048, 4, compiled=120, eager=30, sb3=15, sbx=20, rejax=80),
    "dqn-gym": replay("dqn", "CartPole-v1", 1, 64, 4, compiled=51_200, eager=6144, sb3=6144, sbx=6144),
    "dqn": replay("dqn", "cartpole", 4, 64, 4, compiled=153_600, eager=10_240, rejax=51_200),
    "sac": replay("sac", "pendulum", 1, 256, 1, compiled=1024, eager=384, sb3=384, sbx=512, rejax=1024),
}

MEMORY = ppo("CartPole-v1", 8, 128, 256, 4, compiled=40, eager=8)
SINGLE = "algo.double=false"  # as SB3's DQN, which takes one forward pass fewer
ATARI = {"hidden": (), "more": ("agent.image_features=512",)}
WIDE = {
    "ppo-narrow": ppo("Acrobot-v1", 16, 64, 32, 2, compiled=30, eager=10, sb3=10)._replace(hidden=(16,)),
    "ppo-deep": ppo("Acrobot-v1", 8, 256, 512, 8, compiled=5, eager=4, sb3=4)._replace(hidden=(256,) * 4),
    "a2c": Workload(
        "a2c", "CartPole-v1", 8, {"rollout_steps": 5}, {"compiled": 50_000, "eager": 20_000, "sb3": 20_000}
    ),
    "ppo-dict": ppo("benchmarks.workloads:SplitCartPole-v0", 8, 128, 256, 4, compiled=40, eager=15, sb3=15),
    "ppo-lstm": MEMORY._replace(agent="lstm", steps=MEMORY.steps | {"sb3": 4096}),
    "ppo-gru": MEMORY._replace(agent="gru"),
    "ppo-transformer": MEMORY._replace(agent="transformer"),
    "ppo-cheetah": ppo("HalfCheetah-v5", 1, 2048, 64, 10, compiled=8, eager=2, sb3=2),
    "sac-cheetah": replay("sac", "HalfCheetah-v5", 1, 256, 1, compiled=384, eager=256, sb3=256),
    "td3-hopper": replay("td3", "Hopper-v5", 1, 100, 1, compiled=1280, eager=640, sb3=640),
    "dqn-large": replay("dqn", "LunarLander-v3", 8, 1024, 8, compiled=2048, eager=2048, sb3=2048)._replace(
        hidden=(256, 256), more=(SINGLE,)
    ),
    "dqn-prioritised": replay("dqn", "CartPole-v1", 1, 64, 4, compiled=20_480, eager=5120, sb3=5120)._replace(
        more=(SINGLE, "algo.buffer=prioritised")
    ),
    "ppo-pong": ppo("ALE/Pong-v5", 8, 32, 128, 4, compiled=3, eager=3, sb3=3)._replace(**ATARI),
    "dqn-pong": replay("dqn", "ALE/Pong-v5", 1, 32, 4, compiled=512, eager=512, sb3=512)._replace(
        hidden=(), more=(SINGLE, *ATARI["more"])
    ),
    "ppo-game": ppo("simple_spread", 8, 64, 256, 4, compiled=24, eager=18),
}
# SB3 normalises neither observations nor rewards. Where that decides who is ahead, here is equal work.
PLAIN = "agent.normalize_obs=false", "algo.normalize_reward=false"
WIDE |= {f"{name}-plain": WIDE[name]._replace(more=WIDE[name].more + PLAIN) for name in ("a2c", "ppo-pong")}
GPU = {
    "ppo-gpu": ppo("cartpole", 4096, 32, 32_768, 4, compiled=400, eager=40, rejax=400),
    "sac-gpu": TARGETS["sac"]._replace(steps={"compiled": 12_800, "eager": 1280, "sb3": 1280}),
    "pong-gpu": ppo("ALE/Pong-v5", 16, 128, 256, 4, compiled=10, eager=10, sb3=10)._replace(**ATARI),
}
WORKLOADS = TARGETS | WIDE | GPU
