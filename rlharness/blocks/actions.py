"""For an algorithm that can handle only one kind of action: the task's space, or a refusal."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlharness.blocks.box import is_bounded
from rlharness.core.environment import Task
from rlharness.core.errors import InputError
from rlharness.core.spaces import Space


def discrete_actions(task: Task, algo: str) -> spaces.Discrete[Any]:
    if isinstance(task.action_space, spaces.Discrete):
        return task.action_space
    raise refusal(task, f"{algo} needs Discrete actions")


def bounded_actions(task: Task, algo: str) -> spaces.Box:
    if isinstance(task.action_space, spaces.Box) and is_bounded_box(task.action_space):
        return task.action_space
    raise refusal(task, f"{algo} needs a bounded Box of actions")


def is_bounded_box(space: Space) -> bool:
    return isinstance(space, spaces.Box) and bool(np.all(is_bounded(space)))


def refusal(task: Task, need: str) -> InputError:
    space = task.action_space
    fitting = {"dqn or ": isinstance(space, spaces.Discrete), "sac, td3 or ": is_bounded_box(space)}
    others = "".join(names for names, fits in fitting.items() if fits and not task.policy)
    owner = f"the policy {task.policy}" if task.policy else task.name
    return InputError(f"{need}, but {owner} has {' '.join(str(space).split())}. Try algo={others}ppo.")
