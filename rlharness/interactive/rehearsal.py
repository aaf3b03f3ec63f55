"""Transitions to check a model file against, for an agent that has no environment at hand."""

import copy

import numpy as np
import torch
from gymnasium import spaces

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Batch, Tree
from rlharness.export.policy import decide

ROWS, STEPS = 7, 24
REACH = 10  # how far a Box with wider bounds is sampled


def rehearse(agent: Agent) -> Batch:
    """Greedy steps on observations drawn from the space, in episodes that start at different times."""
    task, generator, steps = agent.task, torch.Generator().manual_seed(0), []
    obs, info = (drawn(space) for space in (task.observation_space, spaces.Dict(task.info_space)))
    is_first = torch.ones(ROWS, dtype=torch.bool)
    with torch.no_grad():
        state = agent.initial_state(is_first, tree.first(info))
        for seen in tree.unbind({"obs": obs, "info": info}):
            seen |= {"state": state, "is_first": is_first}
            if agent.takes_mask:
                seen[masks.KEY] = torch.rand(ROWS, agent.head.choices, generator=generator) < 0.7
            decided = decide(agent, seen)
            steps.append(seen | decided | {"extra": agent.head.extra_outputs(decided["params"])})
            state, is_first = decided["next_state"], torch.rand(ROWS, generator=generator) < 0.1
    return tree.join(steps, torch.cat)


def drawn(space: Space) -> Tree:
    layout = Layout(copy.deepcopy(space))
    layout.space.seed(0)

    def sample(leaf: Space) -> np.ndarray:
        if not (isinstance(leaf, spaces.Box) and np.issubdtype(leaf.dtype, np.floating)):
            return leaf.sample()
        low = np.where(leaf.low < -1e6, np.minimum(-REACH, leaf.high - REACH), leaf.low)
        high = np.where(leaf.high > 1e6, np.maximum(REACH, low + REACH), leaf.high)
        return leaf.np_random.uniform(low, high)

    columns = [np.array([sample(it.space) for _ in range(STEPS * ROWS)], it.dtype) for it in layout.leaves]
    return tree.unflatten(layout.tensors(columns), (STEPS, ROWS))
