"""Has evaluation's player act on what no environment showed it, for a model file to be checked against."""

import copy
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlharness.core import masks, tree
from rlharness.core.agent import Agent
from rlharness.core.algorithm import Algorithm
from rlharness.core.spaces import Layout, Space, bounds
from rlharness.core.tree import Batch
from rlharness.export import extremes
from rlharness.export.trials import LARGE
from rlharness.training.actors.player import GreedyPlayer
from rlharness.training.inspector import Inspector

ROWS, STEPS = 5, 24
REACH = 10  # how far a Box with wider bounds is sampled


def rehearse(algorithm: Algorithm, sample: Batch | None) -> dict[str, list[Batch]]:
    """Runs of steps, by label. Without a `sample` from evaluation, observations are drawn from the space."""
    agent, generator = algorithm.agent, np.random.default_rng(0)
    sample = sample if sample and len(sample["is_first"]) else None  # a game's player may never have come
    label = "on real observations" if sample else "on observations drawn from the space"
    sample = sample or play(algorithm, [drawn(agent, generator)], [torch.ones(LARGE, dtype=torch.bool)])[0]
    records, seen = (
        {label: [sample]},
        {key: sample[key] for key in ("obs", "info", masks.KEY) if key in sample},
    )
    order = torch.arange(STEPS * ROWS).view(STEPS, ROWS) % len(sample["is_first"])
    usual = list(tree.unbind(tree.gather(seen, order)))
    # Row i starts an episode every 3 + 4i steps.
    starts = list(torch.arange(STEPS)[:, None] % (3 + 4 * torch.arange(ROWS)) == 0)
    if sample["state"]:
        records["through episodes in a row"] = play(algorithm, usual, starts)
    for index, (label, given) in enumerate(unusual(agent, usual[0], generator)):
        with suppress(Exception):  # a file need not take what its agent refuses
            steps = tree.join(play(algorithm, [given] * 2, starts[:2]), torch.cat)
            if len((answered := tree.gather(steps, has_answer(steps).nonzero()[:, 0]))["is_first"]):
                records[f"{label} ({index})"] = [answered]
    return records


@torch.no_grad()
def play(algorithm: Algorithm, observed: list[Batch], starts: list[Tensor]) -> list[Batch]:
    """From a state of zeros, as a file's consumer starts."""
    player = GreedyPlayer(algorithm, len(starts[0]), torch.device("cpu"), Inspector())
    tree.apply(Tensor.zero_, player.kept()["state"])
    steps = [seen | {"is_first": is_first} for seen, is_first in zip(observed, starts, strict=True)]
    return [seen | player.act(seen | {"noise": {"info": {}}}) for seen in steps]


def has_answer(steps: Batch) -> Tensor:
    """The rows in which nothing has overflowed."""
    leaves = tree.leaves({key: steps[key] for key in ("params", "state", "next_state")})
    return torch.stack([~leaf.reshape(len(leaf), -1).isnan().any(1) for leaf in leaves]).all(0)


def spaces_of(agent: Agent) -> Batch:
    return {"obs": Layout(agent.task.observation_space).tree, "info": agent.task.info_space}


def unusual(agent: Agent, usual: Batch, generator: np.random.Generator) -> Iterator[tuple[str, Batch]]:
    """Discrete values stay in their space, and masks stay as they are."""
    known = spaces_of(agent)
    if agent.mask_in_obs:
        known["obs"] = {key: item for key, item in known["obs"].items() if key != masks.KEY}

    def variants(space: Space, leaf: Tensor) -> list[np.ndarray]:
        inside = list(extremes.on_bounds(leaf.numpy(), *bounds(space), generator))
        far = list(extremes.far_from(leaf.numpy(), generator))
        return inside + (far if isinstance(space, spaces.Box) else [leaf.numpy()] * len(far))

    each = tree.apply(variants, known, usual)
    for index in range(min(map(len, tree.leaves(each)), default=0)):
        changed = tree.apply(lambda arrays, index=index: torch.from_numpy(arrays[index]), each)
        obs = usual["obs"] | changed["obs"] if agent.mask_in_obs else changed["obs"]
        label = (
            "on the bounds of the space" if index < extremes.ON_BOUNDS else "far outside the trained range"
        )
        yield label, usual | changed | {"obs": obs}


def drawn(agent: Agent, generator: np.random.Generator) -> Batch:
    def column(space: Space) -> Tensor:
        (leaf,) = Layout(space := copy.deepcopy(space)).leaves
        space.seed(int(generator.integers(2**31)))
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            low = np.where(space.low < -1e6, np.minimum(-REACH, space.high - REACH), space.low)
            high = np.where(space.high > 1e6, np.maximum(REACH, low + REACH), space.high)
            return torch.from_numpy(generator.uniform(low, high, (LARGE, *leaf.shape)).astype(leaf.dtype))
        return torch.from_numpy(np.array([space.sample() for _ in range(LARGE)], leaf.dtype))

    mask = {masks.KEY: torch.from_numpy(generator.random((LARGE, agent.head.choices)) < 0.7)}
    return tree.apply(column, spaces_of(agent)) | (mask if agent.takes_mask else {})
