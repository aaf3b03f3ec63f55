"""Gymnasium environments as users write them. Tests name them as gym_toys:Name-v0."""

import copy
import ctypes
import os
import random
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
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
        self.own_generator = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.seed(seed)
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
            case "own_generator":
                reward += self.own_generator.random()
            case "memory":
                reward += self.steps
            case "nan_reward":
                reward = np.nan
            case "infinite_obs":
                obs = np.array([0, np.inf])
            case "crash":
                raise ZeroDivisionError("the simulator broke")
            case "exit":
                os._exit(3)
            case "hang":
                Path(f"hanging-{os.getpid()}").touch()
                ctypes.PyDLL(None).sleep(100)  # as a simulator that holds the interpreter's lock
            case "torch":
                reward += (torch.ones(1, requires_grad=True) * 2).requires_grad + torch.get_num_threads()
            case "helper":
                with subprocess.Popen(["sleep", "15"]) as helper:
                    helper.terminate()
                    helper.wait(10)
            case "shape":
                obs = np.zeros(3)
            case "column":
                reward = np.array([reward])
            case "vector":
                reward = np.ones(2)
            case int(number) if self.steps == self.after + 1:
                os.kill(os.getpid(), number)
        return obs, reward, self.np_random.random() < 0.05, False, {}


class Hooked(gymnasium.Env):
    """Never ends, and keeps its position across resets, so that only its hooks can restore it."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)
    position = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return [self.position], {}

    def step(self, action):
        self.position += action - self.np_random.random() + 0.01 * random.random()
        return [self.position], -abs(self.position), False, False, {}

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = state["position"]


gymnasium.register("Hooked-v0", Hooked)
gymnasium.register("Toy-v0", Toy, max_episode_steps=25)
gymnasium.register("Endless-v0", Toy)
