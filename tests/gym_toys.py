"""Gymnasium environments as users write them. Tests name them as gym_toys:Name-v0."""

import copy
import os
import random
import time

import gymnasium
import numpy as np
from gymnasium import spaces

OBSERVATIONS = {
    "float64": spaces.Box(-1, 1, (2,), np.float64),
    "scalar": spaces.Box(-1, 1, ()),
    "image": spaces.Box(0, 255, (3, 3, 1), np.uint8),
    "discrete": spaces.Discrete(3, start=5),
    "nested": spaces.Dict(
        z=spaces.MultiBinary(2), a=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 1)])
    ),
    "text": spaces.Text(5),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=-1),
    "matrix": spaces.Box(
        np.array([[0.1, -5.0], [-np.inf, 2.0]]), np.array([[0.3, 1.0], [np.inf, np.inf]]), dtype=np.float64
    ),
    "scalar": spaces.Box(-1, 3, ()),
    "multi": spaces.MultiDiscrete([2, 2]),
}


class Toy(gymnasium.Env):
    """Random observations from any space. It insists on legal actions, and has the `fault` it is given."""

    def __init__(self, obs="float64", action="discrete", fault=None, after=0):
        self.observation_space = copy.deepcopy(OBSERVATIONS[obs])
        self.action_space, self.fault, self.after, self.steps = ACTIONS[action], fault, after, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed % 2**31)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        obs, reward = self.observation_space.sample(), float(np.sum(action))
        match self.fault if self.steps > self.after else None:
            case "globals":
                reward += random.random() + np.random.rand()
            case "clock":
                reward += time.perf_counter() % 1
            case "nan_reward":
                reward = np.nan
            case "infinite_obs":
                obs = np.array([0, np.inf])
            case "crash":
                raise ZeroDivisionError("the simulator broke")
            case "shape":
                obs = np.zeros(3)
            case "column":
                reward = np.array([reward])
            case "vector":
                reward = np.ones(2)
            case int(number) if self.steps == self.after + 1:
                os.kill(os.getpid(), number)
        return obs, reward, self.np_random.random() < 0.05, False, {}


gymnasium.register("Toy-v0", Toy, max_episode_steps=25)
gymnasium.register("Endless-v0", Toy)
