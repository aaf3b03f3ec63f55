"""Sorts runs into tasks and methods, and names each by what sets it apart.

A task is what a run is scored on. A method is all else in its config, but for the seed. Only what differs
within a task parts two methods, so an algorithm with another preset for each task is still one method.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from rlharness.studies.runs import Run

# A key stands for all below it too.
NO_EFFECT = (
    "seed",
    "run_dir",
    "debug",
    "plugins",
    "checkpoint",
    "eval",
    "fingerprint",
    "export",
    "logger",
    "env.workers",
    "deploy",
)
NOT_OF_THE_TASK: tuple[str, ...] = (
    "env.num_envs",
    "env.workers",
    "env.wrappers",
    "env.info",
    "env.mask_actions",
)
NOT_OF_THE_TASK += ("env.policies", "env.global_state")
NAMES = ("algo.name", "agent.name", "backend.name")

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Values = dict[str, str]


class Member(NamedTuple):
    run: Run
    task: str
    values: Values


class Method(NamedTuple):
    label: str
    members: list[Member]
    unsaid: list[str]  # keys that set it apart from its nearest kin, and that its label leaves out


def methods_of(runs: Sequence[Run], ignored: Sequence[str]) -> list[Method]:
    tasks = [task_values(run.config, ignored) for run in runs]
    names = task_names(tasks)
    members = [
        Member(run, names[tuple(task.items())], method_values(run.config, ignored))
        for run, task in zip(runs, tasks, strict=True)
    ]
    first = [key for key in NAMES if key == "algo.name" or key in varied(members)]
    families = grouped(members, lambda it: " ".join(term(key, it.values) for key in first))
    return [method for label in sorted(families) for method in parted(label, families[label], [])]


def parted(label: str, members: list[Member], unsaid: list[str]) -> Iterator[Method]:
    if not (keys := varied(members)):
        yield Method(label, members, unsaid)
        return
    commands = " ".join({member.run.manifest.get("command", "") for member in members})
    key = min(keys, key=lambda key: (not key.endswith(".name"), f"{key}=" not in commands))
    parts = grouped(members, lambda it: term(key, it.values))
    implied = [key, *(["schedule_steps"] * (key == "total_steps")), key.removesuffix(".name")]
    settled = set(keys).difference(*map(varied, parts.values()))
    unsaid = unsaid + [other for other in keys if other in settled and not is_within(other, implied)]
    for name in sorted(parts, key=by_number):
        yield from parted(f"{label} {name}", parts[name], unsaid)


def varied(members: Iterable[Member]) -> list[str]:
    """The keys that have several values within one task."""
    tasks = grouped(members, lambda it: it.task).values()
    return list({key: None for task in tasks for key in differing([it.values for it in task])})


def differing(configs: Sequence[Values]) -> list[str]:
    configs = list({tuple(it.items()): it for it in configs}.values())
    keys = {key: None for config in configs for key in config}
    return [key for key in keys if len({config.get(key) for config in configs}) > 1]


def method_values(config: dict[str, Any], ignored: Sequence[str]) -> Values:
    stopping = {key: value for key, value in config.items() if is_within(key, ["logger.early_stop"])}
    return spelled(config, (*NO_EFFECT, *ignored)) | spelled(stopping, ignored)


def task_values(config: dict[str, Any], ignored: Sequence[str]) -> Values:
    own = {key.removeprefix("eval."): value for key, value in config.items() if key.startswith("eval.env.")}
    base = {} if "env.name" in own else {key: it for key, it in config.items() if key.startswith("env.")}
    values = base | own | {"eval.max_steps": config.get("eval.max_steps")}
    return dict(sorted(spelled(values, (*NOT_OF_THE_TASK, *ignored)).items()))


def task_names(tasks: Iterable[Values]) -> dict[tuple[tuple[str, str], ...], str]:
    names: dict[tuple[tuple[str, str], ...], str] = {}
    for name, kin in grouped(tasks, lambda it: it.get("env.id") or it.get("env.name", "")).items():
        keys = differing(kin)
        names |= {tuple(it.items()): " ".join([name, *(term(key, it) for key in keys)]) for it in kin}
    return names


def spelled(config: dict[str, Any], without: Sequence[str]) -> Values:
    """A null is left out, as it means the same as no key."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
        for key, value in config.items()
        if value is not None and not is_within(key, without)
    }


def term(key: str, values: Values) -> str:
    """As it would be typed, except that the algorithm goes without saying."""
    return f"{key.removesuffix('.name')}={values.get(key, 'null')}".removeprefix("algo=")


def is_within(key: str, sections: Sequence[str]) -> bool:
    return f"{key}.".startswith(tuple(f"{section}." for section in sections))


def by_number(term: str) -> tuple[list[float], str]:
    return [float(it) for it in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", term)], term


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
