"""The tasks that presets are scored on, beside Stable-Baselines3. The peers' environment imports this too."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium


class Task(NamedTuple):
    algo: str
    env: str  # our name
    id: str  # Gymnasium's
    steps: int  # RL Zoo's budget, except for SAC and TD3 on HalfCheetah
    seeds: int = 5  # from 0. The presets were tuned on seeds from 1000.
    episodes: int = 100

    @property
    def name(self) -> str:
        return f"{self.algo}-{self.env}"

    @property
    def overrides(self) -> list[str]:
        memory = ["agent=lstm"] * (self.env == "cartpole_blind")
        return [f"algo={self.algo}", f"env={self.env}", f"total_steps={self.steps}", *memory]


TASKS = {
    task.name: task
    for task in (
        Task("ppo", "cartpole", "CartPole-v1", 100_000),
        Task("dqn", "cartpole", "CartPole-v1", 50_000),
        Task("a2c", "cartpole", "CartPole-v1", 500_000),
        Task("ppo", "acrobot", "Acrobot-v1", 1_000_000),
        Task("dqn", "acrobot", "Acrobot-v1", 100_000),
        Task("a2c", "acrobot", "Acrobot-v1", 500_000),
        Task("ppo", "mountaincar", "MountainCar-v0", 1_000_000),
        Task("dqn", "mountaincar", "MountainCar-v0", 120_000),
        Task("ppo", "pendulum", "Pendulum-v1", 100_000),
        Task("sac", "pendulum", "Pendulum-v1", 20_000),
        Task("td3", "pendulum", "Pendulum-v1", 20_000),
        Task("ddpg", "pendulum", "Pendulum-v1", 20_000),
        Task("sac", "mountaincar_continuous", "MountainCarContinuous-v0", 50_000),
        Task("ppo", "lunarlander", "LunarLander-v3", 1_000_000),
        Task("dqn", "lunarlander", "LunarLander-v3", 100_000),
        Task("ppo", "cartpole_blind", "CartPoleNoVel-v1", 100_000),
        Task("ppo", "halfcheetah", "HalfCheetah-v5", 1_000_000, 3, 20),
        Task("ppo", "hopper", "Hopper-v5", 1_000_000, 3, 20),
        Task("sac", "halfcheetah", "HalfCheetah-v5", 100_000, 3, 20),
        Task("td3", "halfcheetah", "HalfCheetah-v5", 100_000, 3, 20),
    )
}


def score(env: gymnasium.Env, act: Callable[[Any, bool, dict[str, Any]], Any], episodes: int) -> float:
    """The mean return of `act(obs, is_first, info)`, over episodes in a row that are seeded from 0."""
    total = 0.0
    for seed in range(episodes):
        (obs, info), is_first, done = env.reset(seed=seed), True, False
        while not done:
            obs, reward, *flags, info = env.step(act(obs, is_first, info))
            total, is_first, done = total + float(reward), False, any(flags)
    return total / episodes
