"""What a reader must know before trusting a study's numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import median
from typing import Any

from rlharness.studies.grouping import grouped
from rlharness.studies.runs import Run
from rlharness.studies.study import ALL_PAIRS, FEW, SHOWN, Group, Study

LISTED = 6


def caveats(study: Study) -> list[str]:
    return [*of_seeds(study), *of_fairness(study), *of_scope(study)]


def left_out(study: Study) -> list[Run]:
    """The runs that have no part in the numbers, each with its reason."""
    repeats = [
        Run(run.path, "repeated", f"its seed counts once, as {first.path}" + other_score(run, first))
        for group in study.groups
        for run, first in group.repeats
    ]
    return [run for run in study.runs if run.status != "finished"] + repeats


def other_score(run: Run, first: Run) -> str:
    return f", though it scored {run.score:.4g} and not {first.score:.4g}" * (run.score != first.score)


def of_seeds(study: Study) -> Iterator[str]:
    if few := where(study, lambda group: len(group.runs) < FEW):
        yield f"Too few seeds to conclude anything, as there are fewer than {FEW}: {few}."
    if some := where(study, lambda group: FEW <= len(group.runs) < 10):
        yield f"With fewer than 10 seeds, intervals tend to be too narrow: {some}."
    if gaps := where(study, lambda group: group.missing):
        yield f"Some seeds have no score, and if those were the bad ones, the rest looks too good: {gaps}."


def of_fairness(study: Study) -> Iterator[str]:
    for task, groups in study.by_task.items():
        budgets = grouped(groups, lambda group: str(group.runs[0].config.get("total_steps")))
        if len(budgets) > 1:
            each = (f"{steps} for {listed(it.method for it in its)}" for steps, its in budgets.items())
            yield f"The budgets differ on {task}: total_steps is {listed(each, '; ')}."
        taken = {it.method: median(run.result["steps"] for run in it.runs) for it in groups}
        if len(budgets) == 1 and max(taken.values()) > 1.05 * min(taken.values()):
            each = (f"{steps:,.0f} for {method}" for method, steps in taken.items())
            yield f"The budgets are equal on {task}, but the steps that were taken differ: {listed(each)}."
    if stopped := where(study, lambda group: any(run.result.get("stopped") for run in group.runs)):
        yield f"Some runs were stopped before their budget was spent: {stopped}."
    if games := where(study, lambda group: any(run.result["eval"].get("policies") for run in group.runs)):
        yield f"A score is the mean over several policies, in which opponents cancel out: {games}."
    if inexact := where(study, lambda group: any(run.result.get("exact") is False for run in group.runs)):
        yield f"Some runs are marked inexact, and may not repeat: {inexact}."
    yield from (f"The runs differ in code: {it}." for it in unlike(study, "code"))
    yield from (f"Times do not compare, as the hardware differs: {it}." for it in unlike(study, "hardware"))
    for keys, methods in grouped(study.methods, lambda it: listed(it.unsaid)).items():
        if keys:
            yield f"Beyond their names, these differ in {keys}: {listed(it.label for it in methods)}."


def unlike(study: Study, part: str) -> Iterator[str]:
    """Each thing in that part of the manifests of which there are several versions, with a run of each."""
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    for group in study.scored:
        for run in (*group.runs, *(repeat for repeat, _ in group.repeats)):
            for name, version in run.manifest[part].items():
                examples[name].setdefault(str(version), f"{run.path} ({group.method})")
    for name, versions in sorted(examples.items()):
        if len(versions) > 1:
            yield f"{name}, between {listed(versions.values())}"


def of_scope(study: Study) -> Iterator[str]:
    if study.is_scaled:
        ends = (f"{task} from {low:.4g} to {high:.4g}" for task, (low, high) in study.ranges.items())
        yield f"Over all tasks, scores are scaled to run from 0 to 1: {listed(ends)}."
    whole = {row.method for row in study.overall}
    if partial := listed(method for method in study.by_method if method not in whole):
        yield f"These lack a task, and so have no score over all tasks: {partial}."
    if uneven := listed(it for it in study.by_method if len({len(g.runs) for g in study.by_method[it]}) > 1):
        yield f"A task with more seeds weighs more in the IQM over all tasks: {uneven}."
    if len(study.by_method) > ALL_PAIRS:
        yield "The best of many methods owes some of its lead to luck. Confirm it on new seeds."
    if len(study.by_method) > SHOWN:
        yield f"Figures and comparisons show the best {SHOWN} of {len(study.by_method)} methods."
    if len(study.by_task) > SHOWN:
        yield f"Learning curves show the first {SHOWN} of {len(study.by_task)} tasks."


def where(study: Study, holds: Callable[[Group], Any]) -> str:
    """Empty if it holds nowhere."""
    found = list(filter(holds, study.groups))
    if len(found) == len(study.groups) > 1:
        return "every group"
    return listed(f"{it.method} on {it.task}" if len(study.by_task) > 1 else it.method for it in found)


def listed(items: Iterable[str], separator: str = ", ") -> str:
    found = list(items)
    return separator.join(found[:LISTED]) + f" and {len(found) - LISTED} more" * (len(found) > LISTED)
