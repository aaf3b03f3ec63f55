"""The scores of each method on each task, and what follows from them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlharness.core.errors import InputError, suggest
from rlharness.studies import statistics
from rlharness.studies.grouping import by_number, grouped, is_within, methods_of
from rlharness.studies.runs import Run
from rlharness.studies.statistics import Estimate, estimate

FEW = 5  # fewer seeds than this support no conclusion
SHOWN = 12  # methods, and tasks, in one figure
ALL_PAIRS = 4  # of more methods than this, each is compared only with the best
STATISTICS = {"IQM": statistics.iqm, "Mean": statistics.mean, "Median": statistics.median}
OVERALL = "all tasks, scaled"


@dataclass(frozen=True)
class Group:
    """The runs of one method on one task."""

    method: str
    task: str
    runs: list[Run]  # those that count: one finished run for each seed, in the order of the seeds
    repeats: list[tuple[Run, Run]]  # each finished run that does not count, with the one that does
    missing: int  # seeds that have no finished run

    @classmethod
    def of(cls, method: str, task: str, runs: Sequence[Run]) -> "Group":
        by_seed = grouped(runs, lambda run: run.config.get("seed", 0))
        done = [[run for run in by_seed[seed] if run.status == "finished"] for seed in sorted(by_seed)]
        tries = [sorted(each, key=lambda run: run.path.resolve()) for each in done if each]
        repeats = [(other, first) for first, *others in tries for other in others]
        return cls(method, task, [first for first, *_ in tries], repeats, len(done) - len(tries))

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs], float)


class Row(NamedTuple):
    task: str
    method: str
    seeds: int  # over several tasks, the fewest
    missing: int
    estimates: dict[str, Estimate]  # empty if it has no score


class Comparison(NamedTuple):
    a: str
    b: str
    chance: Estimate  # that a run of a scores more than a run of b
    verdict: str


class Study:
    def __init__(
        self, runs: Sequence[Run], ignored: Sequence[str], ranges: Mapping[str, tuple[float, float]]
    ) -> None:
        """`ranges` holds the scores that count as 0 and 1 on a task."""
        keys = {key for run in runs for key in run.config}
        for key in (key for key in ignored if not any(is_within(it, [key]) for it in keys)):
            raise InputError(f"no run has the key {key}. {suggest(key, keys)}")
        self.runs, self.methods = runs, methods_of([run for run in runs if run.config], ignored)
        groups = [
            Group.of(method.label, task, [member.run for member in members])
            for method in self.methods
            for task, members in grouped(method.members, lambda it: it.task).items()
        ]
        self.groups = sorted(groups, key=lambda it: (it.task.split(" ")[0], by_number(it.task)))
        self.scored = [group for group in self.groups if group.runs]
        self.by_task = grouped(self.scored, lambda it: it.task)
        self.by_method = grouped([group for group in groups if group.runs], lambda it: it.method)
        for task in ranges.keys() - self.by_task.keys():
            raise InputError(f"{task} is not a task of this study. {suggest(task, self.by_task)}")
        self.is_scaled = len(self.by_task) > 1 or bool(ranges)
        self.ranges = {task: ranges.get(task) or span(its) for task, its in self.by_task.items()}

    def samples(self, method: str) -> dict[str, np.ndarray]:
        """By task, and on a scale that all tasks share."""

        def scaled(group: Group) -> np.ndarray:
            low, high = self.ranges[group.task] if self.is_scaled else (0, 1)
            return (group.scores - low) / ((high - low) or 1)

        return {it.task: scaled(it) for it in sorted(self.by_method[method], key=lambda it: it.task)}

    @cached_property
    def ranking(self) -> list[str]:
        """The methods with a score: those with the most tasks first, and among them the best."""

        def merit(method: str) -> tuple[int, float]:
            return len(tasks := self.samples(method)), float(statistics.iqm(*tasks.values(), axis=-1))

        return sorted(self.by_method, key=merit, reverse=True)

    @cached_property
    def shown(self) -> list[str]:
        return [method for method in self.by_method if method in self.ranking[:SHOWN]]

    @cached_property
    def rows(self) -> list[Row]:
        return [Row(it.task, it.method, len(it.runs), it.missing, summary([it.scores])) for it in self.groups]

    @cached_property
    def overall(self) -> list[Row]:
        """For the methods that have a score on every task."""
        if not self.is_scaled:
            return [row for row in self.rows if row.estimates]
        return [
            Row(
                *(OVERALL, method, min(len(it.runs) for it in groups), 0),
                summary(list(self.samples(method).values())),
            )
            for method, groups in self.by_method.items()
            if len(groups) == len(self.by_task)
        ]

    @property
    def table(self) -> list[Row]:
        return self.rows + self.overall * self.is_scaled

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each on the tasks that both methods have."""
        ranked, found = self.ranking[:SHOWN], []
        pairs = list(itertools.combinations(ranked, 2))
        for a, b in pairs if len(ranked) <= ALL_PAIRS else pairs[: len(ranked) - 1]:
            ours, theirs = self.samples(a), self.samples(b)
            if samples := [side[task] for task in ours if task in theirs for side in (ours, theirs)]:
                chance = estimate(statistics.improvement, samples, resamples=2000)
                found.append(Comparison(a, b, chance, verdict(chance, min(map(len, samples)))))
        return found


def span(groups: Sequence[Group]) -> tuple[float, float]:
    scores = np.concatenate([group.scores for group in groups])
    return float(scores.min()), float(scores.max())


def summary(tasks: Sequence[np.ndarray]) -> dict[str, Estimate]:
    if not len(tasks[0]):
        return {}
    each = estimate(lambda *its, axis: np.stack([it(*its, axis=axis) for it in STATISTICS.values()]), tasks)
    return {name: Estimate(*map(float, ends)) for name, *ends in zip(STATISTICS, *each, strict=True)}


def verdict(chance: Estimate, seeds: int) -> str:
    if seeds < FEW:
        return "too few seeds"
    return "better" if chance.low > 0.5 else "worse" if chance.high < 0.5 else "no clear difference"
