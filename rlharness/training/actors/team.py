"""The players of a game's several policies, which act as one."""

from collections.abc import Sequence

import torch
from torch import nn

from rlharness.core.environment import Task
from rlharness.core.tree import Batch
from rlharness.training.actors.actor import Plays, by_policy
from rlharness.training.actors.player import Habits
from rlharness.training.inspector import Inspector


class Team(nn.Module):
    """As for its environment, each value in or out is a dict by policy."""

    inspector: Inspector

    def __init__(self, tasks: Sequence[Task], players: Sequence[Plays]) -> None:
        super().__init__()
        self.tasks, self.players, self.inspector = tasks, players, TeamInspector(tasks, players)
        self.kept = nn.ModuleList(it for it in players if isinstance(it, nn.Module))

    def noise(self, shape: tuple[int, int], generator: torch.Generator, habits: Habits) -> Batch:
        pairs = zip(self.tasks, self.players, strict=True)
        return {task.policy: it.noise((shape[0], task.num_envs), generator, habits) for task, it in pairs}

    def act(self, seen: Batch) -> Batch:
        choices: Batch = {}
        for task, player, own in zip(self.tasks, self.players, by_policy(seen, self.tasks), strict=True):
            for key, value in player.act(own).items():
                choices.setdefault(key, {})[task.policy] = value
        return choices

    def review(self, rollout: Batch) -> None:
        for player, own in zip(self.players, by_policy(rollout, self.tasks), strict=True):
            player.review(own)


class TeamInspector(Inspector):
    def __init__(self, tasks: Sequence[Task], players: Sequence[Plays]) -> None:
        self.tasks, self.each = tasks, [player.inspector for player in players]

    def step(self, values: Batch) -> None:
        for inspector, own in zip(self.each, by_policy(values, self.tasks), strict=True):
            inspector.step(own)


def team_of(tasks: Sequence[Task], players: Sequence[Plays]) -> Plays:
    return Team(tasks, players) if len(tasks) > 1 else players[0]
