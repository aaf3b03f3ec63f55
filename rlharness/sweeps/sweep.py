"""Starts, resumes and verifies the runs of a sweep."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rlharness.config.overrides import key_of
from rlharness.config.schema import Config, parse_config
from rlharness.config.settle import settle
from rlharness.core.errors import InputError
from rlharness.core.registry import Registry
from rlharness.runs import logs, record
from rlharness.runs.folder import LOCK, RunFolder
from rlharness.runs.strangers import distrust
from rlharness.runs.sweep import Member, SweepFolder
from rlharness.sweeps.jobs import UNFINISHED, Job, Outcome
from rlharness.sweeps.launcher import Launcher
from rlharness.training.loop import Watcher, unwatched
from rlharness.training.resume import changed, expect_asked_for, resume_run
from rlharness.training.run import start
from rlharness.training.stored import BARE
from rlharness.training.verify import verify_run

log = logging.getLogger(__name__)

Ends = Iterator[tuple[Member, Outcome]]
Toward = Callable[[int], Watcher]


def begin(
    configs: Sequence[Config],
    overrides: Sequence[Sequence[str]],
    command: Sequence[str],
    launcher: Launcher,
    toward: Toward,
) -> Ends:
    """Each run as it ends. If bad input keeps them all from starting, no folder is left."""
    if len({config.run.run_dir for config in configs}) > 1:
        raise InputError("with -m, run_dir names the folder of the whole sweep, so it cannot vary.")
    settled = [settle(config)[0].with_run(run_dir=None) for config in configs]
    shared = set(overrides[0]).intersection(*overrides)
    with SweepFolder.create(configs[0].run.run_dir, len(configs)) as sweep:
        members = [
            Member(sweep.place(index), [it for it in own if it not in shared], config.to_plain())
            for index, (config, own) in enumerate(zip(settled, overrides, strict=True))
        ]
        steps = sum(config.run.total_steps for config in settled)
        log.info(
            "A sweep of %s runs, with %s steps in all, in %s", f"{len(members):,}", f"{steps:,}", sweep.path
        )
        jobs: dict[int, Job] = {
            index: partial(go_on, it, list(command), []) for index, it in enumerate(members)
        }
        try:
            yield from trained(sweep, members, jobs, settled, launcher, toward)
        except InputError:
            if not any(member.path.exists() for member in members):
                for file in (sweep.file, sweep.path / LOCK):
                    file.unlink(missing_ok=True)
                with suppress(OSError):  # the user has other things in it
                    sweep.path.rmdir()
            raise


def resume(path: Path, overrides: Sequence[str], inexact: bool, launcher: Launcher, toward: Toward) -> Ends:
    """Only the runs that have not finished are touched, unless `overrides` change something."""
    with (sweep := SweepFolder(path)).locked():
        members, jobs, configs, registry = sweep.read(), dict[int, Job](), [], Registry()
        for index, member in enumerate(members):
            planned, member.config = member.config.get("total_steps"), changed(member.config, overrides)
            if not overrides and (result := final_result(member)):
                yield member, Outcome(result | {"dir": str(member.path.absolute()), "is_old": True})
                continue
            configs.append(config := parse_config(member.config, registry))
            if isinstance(planned, int) and config.run.total_steps < planned:
                raise InputError(f"total_steps={config.run.total_steps} is less than the sweep's, {planned}.")
            expect_asked_for(config, overrides)
            member.config = config.to_plain()
            jobs[index] = partial(distrusting, path, partial(go_on, member, ["resume"], overrides, inexact))
        yield from trained(sweep, members, jobs, configs, launcher, toward)


def verify(path: Path, steps: int | None, again: bool, launcher: Launcher) -> Ends:
    """Only a run that has finished can pass."""
    members, jobs, configs, registry = SweepFolder(path).read(), dict[int, Job](), [], Registry()
    for index, member in enumerate(members):
        if final_result(member):
            configs.append(parse_config(member.config | BARE, registry))
            jobs[index] = partial(distrusting, path, partial(verified, member.path, steps, again))
        else:
            yield member, UNFINISHED
    yield from ((members[index], it) for index, it in launcher.launch(jobs, configs, lambda: None))


def trained(
    sweep: SweepFolder,
    members: list[Member],
    jobs: dict[int, Job],
    configs: Sequence[Config],
    launcher: Launcher,
    toward: Toward,
) -> Ends:
    for index in jobs:
        members[index].error = None
    if jobs:
        sweep.write(members)
    tally, refusals = Tally([members[index] for index in jobs], toward), []
    for index, outcome in launcher.launch(jobs, configs, tally.show):
        if outcome.error:
            members[index].error = outcome.error
            sweep.write(members)
        refusals += [outcome.error] * outcome.is_bad_input
        if len(refusals) == len(members):
            raise InputError(refusals[0])
        yield members[index], outcome


class Tally:
    """The steps of several runs as one figure. It reads their metrics, wherever they run."""

    def __init__(self, members: Sequence[Member], toward: Toward) -> None:
        self.goals = {RunFolder(it.path).metrics: it.config["total_steps"] for it in members}
        self.before, self.started, self.due = self.steps(), time.monotonic(), 0.0
        self.watch, self.shown = toward(sum(self.goals.values()) - self.before), 0

    def steps(self) -> int:
        return sum(min(goal, logs.last_step(path)) for path, goal in self.goals.items())

    def show(self) -> None:
        if (seconds := time.monotonic() - self.started) >= self.due:
            self.due = seconds + len(self.goals) / 100
            if (steps := self.steps() - self.before) > self.shown:
                self.shown = steps
                self.watch({"step": steps, "seconds": seconds})


def final_result(member: Member) -> dict[str, Any]:
    """Empty if the run has more to do."""
    with suppress(InputError):  # its job will say what is wrong
        result = record.read_result(RunFolder(member.path))
        if result.get("status") == "finished" and not is_short(member):
            return result
    return {}


def is_short(member: Member) -> bool:
    """Whether the sweep was extended, and was stopped before this run heard of it."""
    match record.read_config(RunFolder(member.path)), member.config:
        case {"total_steps": int(own)}, {"total_steps": int(planned)}:
            return own < planned
    return False


def go_on(
    member: Member, command: list[str], overrides: Sequence[str], inexact: bool = False
) -> dict[str, Any]:
    """It may be run again, as by a cluster that has taken its node away."""
    if RunFolder(member.path).manifest.exists():
        is_implied = is_short(member) and "total_steps" not in map(key_of, overrides)
        longer = [f"total_steps={member.config['total_steps']}"] * is_implied
        run = resume_run(member.path, Registry(), [*longer, *overrides], inexact, unwatched)
    else:
        run = start(parse_config(member.config | {"run_dir": str(member.path)}, Registry()), command)
    return run.result | {"dir": str(run.dir)}


def verified(path: Path, steps: int | None, again: bool) -> dict[str, Any]:
    return verify_run(path, Registry(), steps, unwatched, remember=True, again=again) | {
        "dir": str(path.absolute())
    }


def distrusting(path: Path, job: Job) -> dict[str, Any]:
    distrust(path)
    return job()
