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
    "integers": spaces.Box(-5, 5, (2, 3), np.int32),
    "flags": spaces.Box(0, 1, (3,), bool),
    "scalar": spaces.Box(-1, 1, ()),
    "image": spaces.Box(0, 255, (9, 12, 3), np.uint8),
    "planes": spaces.Box(0, 255, (2, 36, 36), np.uint8),
    "discrete": spaces.Discrete(3, start=5),
    "multi": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, -1], [1, 0]]),
    "binary": spaces.MultiBinary((2, 2)),
    "nested": spaces.Dict(
        z=spaces.MultiBinary(2), a=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 1)])
    ),
    "camera": spaces.Tuple([spaces.Box(0, 255, (6, 6), np.uint8), spaces.Dict(b=spaces.Discrete(2))]),
    "text": spaces.Text(5),
    "graph": spaces.Graph(spaces.Discrete(2), None),
    "sequence": spaces.Sequence(spaces.Discrete(2)),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=-1),
    "matrix": spaces.Box(
        np.array([[0.1, -5.0], [-np.inf, 2.0]]), np.array([[0.3, 1.0], [np.inf, np.inf]]), dtype=np.float64
    ),
    "scalar": spaces.Box(-1, 3, ()),
    "pair": spaces.Box(np.array([[0.1], [-5.0]]), np.array([[0.3], [1.0]]), dtype=np.float64),
    "integers": spaces.Box(-3, 40, (2,), np.int32),
    "multi": spaces.MultiDiscrete([[2, 5], [3, 1]], np.int32, start=[[1, -2], [0, 7]]),
    "binary": spaces.MultiBinary((2, 3)),
    "nested": spaces.Dict(
        aim=spaces.Box(0, 2, (2,)),
        keys=spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 3])]),
        tool=spaces.Discrete(3, start=1),
    ),
}


def parts(space, action):
    """The count of values, and the index taken, of each discrete part of an action."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return [part for key in keys for part in parts(space[key], action[key])]
    if isinstance(space, spaces.Box):
        return []
    if isinstance(space, spaces.MultiBinary):
        return [(2, bit) for bit in np.ravel(action)]
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return list(zip(np.ravel(counts), np.ravel(action - space.start), strict=True))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else value.tolist()


class Toy(gymnasium.Env):
    """Random observations from any space. It insists on legal actions, and has the `fault` it is given.

    It gives a `mask` in its "info", there as a "tuple", or in its "obs".
    """

    open = set()

    def __init__(self, obs="float64", action="discrete", mask=None, fault=None, after=0):
        self.observation_space, self.action_space = copy.deepcopy((OBSERVATIONS[obs], ACTIONS[action]))
        self.mask, self.fault, self.after, self.steps = mask, fault, after, 0
        self.counts = [count for count, _ in parts(self.action_space, self.action_space.sample())]
        if mask == "obs":
            flags = spaces.MultiBinary(int(sum(self.counts)))
            self.observation_space = spaces.Dict(view=self.observation_space, action_mask=flags)
        self.own_generator, self.shared = np.random.default_rng(), np.zeros(2, np.int8)
        self.open.add(self)

    def close(self):
        self.open.discard(self)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.seed(seed)
        obs, info = self.show()
        return obs, info | {"goal": self.np_random.normal(size=2)}

    def show(self):
        obs = self.observation_space.sample()
        if not self.mask:
            return obs, {}
        rng = self.np_random
        self.legal = tuple(
            ((rng.random(n) < 0.4) | (np.arange(n) == rng.integers(n))).astype("i1") for n in self.counts
        )
        if self.mask == "obs":
            return obs | {"action_mask": np.concatenate(self.legal)}, {}
        return obs, {"action_mask": self.legal if self.mask == "tuple" else np.concatenate(self.legal)}

    def step(self, action):
        assert self.action_space.contains(action), action
        if self.mask:
            taken = zip(self.legal, parts(self.action_space, action), strict=True)
            assert all(legal[index] for legal, (_, index) in taken), "a masked action was taken"
        self.steps += 1
        obs, info = self.show()
        reward = float(np.sum(action) if not isinstance(action, dict) else action["aim"].sum())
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
            case "reuse":
                self.shared[:] = obs["z"]
                obs["z"] = self.shared
            case "lists":
                obs, reward = plain(obs), [reward]
            case "numpy_scalars":
                reward = np.float32(reward)
            case "no_mask":
                info = {}
            case "empty_mask":
                info, self.legal = {"action_mask": np.zeros(3)}, (np.ones(3),)
            case "long_mask":
                info = {"action_mask": np.ones(4)}
            case "outside":
                obs = 8
            case "vector":
                reward = np.ones(2)
            case int(number) if self.steps == self.after + 1:
                os.kill(os.getpid(), number)
        return obs, reward, self.np_random.random() < 0.05, False, info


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
