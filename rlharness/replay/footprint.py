"""How much room replay needs, known before any data has come."""

import math

from rlharness.core import tree
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Replay
from rlharness.core.errors import InputError
from rlharness.core.spaces import Layout, Space
from rlharness.replay.observations import SLACK

BOOKKEEPING = 32  # bytes of a row's reward, discount, arrival and priority


def step_bytes(agent: Agent) -> tuple[int, int]:
    """Of an observation, and of a row in a buffer."""

    def size(space: Space) -> int:
        return sum(leaf.nbytes for leaf in tree.leaves(Layout(space).zeros(1)))

    task, each_side = agent.task, 8 * agent.frames + agent.takes_mask * agent.head.choices
    given = sum(map(size, (task.action_space, *task.info_space.values())))
    return size(task.observation_space), given + 2 * each_side + BOOKKEEPING


def observation_count(plan: Replay, agent: Agent) -> int:
    """Enough for episodes of `SLACK` steps or more. Each has one more observation than it has steps."""
    apart = agent.frames + min(plan.n_step, agent.frames)  # in a transition that shares none with others
    (first, size), *others = plan.buffers.values()  # only the first is sure to get every step
    held = size * (1 if first.cls.keeps_newest else apart) + apart * sum(size for _, size in others)
    return math.ceil(held * (1 + 2 / SLACK)) + under_way(plan, agent)


def under_way(plan: Replay, agent: Agent) -> int:
    rows = agent.task.num_envs
    return 2 * rows * (plan.rollout_steps(rows) + plan.n_step + agent.frames)


def expect_room(plan: Replay, agent: Agent, free_bytes: int, device: str) -> None:
    (obs, row), rows = step_bytes(agent), sum(size for _, size in plan.buffers.values())
    if (needed := observation_count(plan, agent) * obs + rows * row) > free_bytes:
        cause = "algo.buffer_size" if rows > under_way(plan, agent) else "algo.rollout_steps or env.num_envs"
        raise InputError(
            f"a buffer of {rows:,} steps of {agent.task.name} needs {needed / 1e9:,.1f} GB, but "
            f"{free_bytes / 1e9:,.1f} GB are free on {device}. Lower {cause}."
        )
