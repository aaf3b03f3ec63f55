"""Adds rewards up into episodes."""

import numpy as np
from torch import nn

from rlharness.core.tree import Batch


class Scoreboard(nn.Module):
    def __init__(self, rows: int) -> None:
        super().__init__()
        self.running = np.zeros((rows, 2))  # return and length of the episode under way in each row

    def add(self, rollout: Batch) -> np.ndarray:
        """The return and length of each episode that ends in a rollout, as [episodes, 2]."""
        names = ("score" if "score" in rollout else "reward", "valid", "terminated", "truncated")
        reward, valid, terminated, truncated = (np.asarray(rollout[name]).T for name in names)
        totals = np.empty((*valid.shape, 2))
        totals[..., 0], totals[..., 1] = reward * valid, valid
        totals = self.running[:, None] + totals.cumsum(1)
        rows, times = (terminated | truncated).nonzero()
        episodes, before = totals[rows, times], np.zeros_like(self.running)
        before[rows] = episodes  # of several in a row, the last stays
        self.running = totals[:, -1] - before
        # The totals run on through a row, so each episode loses the total at the end of the one before it.
        episodes[1:] -= np.where((rows[1:] == rows[:-1])[:, None], episodes[:-1], 0)
        return episodes
