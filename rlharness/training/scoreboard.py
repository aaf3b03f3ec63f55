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
        totals = self.running[:, None] + np.stack([reward * valid, valid], -1).cumsum(1, dtype=np.float64)
        rows, times = np.nonzero(terminated | truncated)
        at_end = totals[rows, times]
        is_last = np.diff(rows, append=-1) != 0  # the last episode to end in its row
        self.running = totals[:, -1].copy()
        self.running[rows[is_last]] -= at_end[is_last]
        # The totals run on through a row, so each episode loses the total at the end of the one before it.
        return at_end - np.roll(np.where(is_last[:, None], 0, at_end), 1, axis=0)
