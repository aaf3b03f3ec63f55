"""Checks that need a run folder."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from rlharness.config.exports import parse_exports
from rlharness.config.schema import Config
from rlharness.runs.folder import RunFolder
from rlharness.runs.task import read_tasks
from rlharness.testing.subject import Subject, expect, live, train
from rlharness.training.loop import unwatched
from rlharness.training.resume import resume_run
from rlharness.training.run import Run, start

TRACING = (
    "A model file holds what one call did. Write `if` on a tensor as torch.where, keep tensors out of Python "
    "and NumPy, and read sizes from .shape instead of len()."
)


@contextmanager
def trained(config: Config, *, with_loggers: bool = False) -> Iterator[Run]:
    with live(config) as trainer:
        train(trainer, 3)
    with tempfile.TemporaryDirectory() as folder:
        config = config.with_run(total_steps=trainer.steps, run_dir=str(Path(folder, "run")))
        yield start(config if with_loggers else replace(config, loggers=()), ["check"])


def without_exports(config: Config) -> Config:
    return replace(config, export=parse_exports({"formats": []}, config.registry))


def export(subject: Subject) -> None:
    """Each model file, loaded back, acts as the agent does."""
    for config in subject.trials:
        with trained(config) as run:
            expect(run.result["eval"], run.result.get("error", ""))
            advice = "Its load must give what graph.module does." if subject.kind == "exporter" else TRACING
            folder = RunFolder(run.dir)
            places = [config.export.targets(folder.export / it.policy, "policy") for it in read_tasks(folder)]
            for file, choice in (pair for targets in places for pair in targets.items()):
                check = run.result["checks"][
                    (file.parent.relative_to(folder.export) / choice.name).as_posix()
                ]
                expect(check["passed"], f"the {choice.name} file is wrong: {check.get('reason')} {advice}")
                expect(
                    os.fsencode(run.dir) not in file.read_bytes(),
                    f"the {choice.name} file holds the path of its folder. Write it in memory first.",
                )


def process(subject: Subject) -> None:
    """Another process gives the same bits."""
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    variables = {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with trained(without_exports(subject.trials[0])) as run:
        line = [sys.executable, "-m", "rlharness", "verify", str(run.dir), "--json"]
        done = subprocess.run(line, capture_output=True, text=True, env=os.environ | variables)
    expect(done.stdout, f"another process cannot repeat the run: {done.stderr.strip()[-500:]}")
    report = json.loads(done.stdout)
    parts = (report["parted"] or {}).get("parts") or (report["metrics"] or {}).get("keys") or ["its score"]
    expect(
        report["same"],
        f"another process differs in {', '.join(parts)}. Do not depend on the order of a set, on hash(), "
        "id() or the clock, or on random numbers that are drawn when a module is imported.",
    )


def logger(subject: Subject) -> None:
    """It hears a whole run, and then its resume, without an error."""
    config = without_exports(subject.trials[0])
    config = config.with_run(eval=replace(config.run.eval, every=1))
    # What it writes to the working directory is not kept.
    with tempfile.TemporaryDirectory() as folder, chdir(folder), trained(config, with_loggers=True) as run:
        expect(run.result["status"] == "finished", run.result.get("error", ""))
        longer = [f"total_steps={2 * run.result['steps'] + 1}"]
        result = resume_run(run.dir, config.registry, longer, False, unwatched).result
        expect(result["status"] == "finished", f"in a resumed run, {result.get('error')}")
