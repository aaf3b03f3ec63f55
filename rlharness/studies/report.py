"""From run folders to the files of a report."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from rlharness.core.errors import InputError
from rlharness.core.files import publish
from rlharness.studies import curves, figures, runs, tables
from rlharness.studies.caveats import caveats, left_out, listed
from rlharness.studies.grouping import differing
from rlharness.studies.study import SHOWN, Study

PAGE = "report.html"
MARK = b'<meta name="generator" content="rlharness">'


@dataclass(frozen=True)
class Report:
    """`values` holds all its numbers, as plain data, and `lines` its text for a terminal."""

    page: Path
    values: dict[str, Any]
    lines: list[str]


def report(
    folders: Sequence[Path],
    out: Path | None,
    ignored: Sequence[str],
    ranges: Mapping[str, tuple[float, float]],
) -> Report:
    if not (found := runs.find(folders)):
        raise InputError(f"there is no run in {', '.join(map(str, folders))}.")
    if out is None and (link := folders[0] / "report").is_symlink():
        raise InputError(f"{link} is a symbolic link. To write through it, name it with --out.")
    study, out = Study(found, ignored, ranges), out or folders[0] / "report"
    shown = [[it for it in groups if it.method in study.shown] for groups in study.by_task.values()]
    panels = [curves.panel(groups) for groups in shown[:SHOWN] if groups]
    notes, absent = caveats(study), left_out(study)
    if gaps := listed(note for panel in panels for note in panel.notes):
        notes.append(f"Some runs are missing from the learning curves: {gaps}.")
    pictures = figures.pictures(study, [panel for panel in panels if panel.bands["step"]])
    scores, comparisons = tables.scores(study), tables.comparisons(study)
    rows = list(map(tables.as_values, study.table))
    each = [
        {
            "task": it.task,
            "method": it.method,
            "seed": run.config["seed"],
            "score": run.score,
            "dir": str(run.path),
        }
        for it in study.groups
        for run in it.runs
    ]

    page = template().render(
        counted=len(each),
        scores=scores,
        comparisons=comparisons,
        notes=notes,
        pictures=[(it, base64.b64encode(it.png).decode()) for it in pictures],
        left_out=[["Run", "Status", "Reason"], *([it.path, it.status, it.reason] for it in absent)],
        differences=differences(study),
    )
    files = {PAGE: page.encode(errors="backslashreplace"), "scores.tex": tables.as_latex(scores)}
    files |= {"scores.csv": tables.as_csv(rows), "runs.csv": tables.as_csv(each)}
    files |= {f"{it.name}.{kind}": getattr(it, kind) for it in pictures for kind in ("png", "pdf")}
    write(out, files)

    values = {
        "scores": rows,
        "comparisons": [
            {"method": it.a, "against": it.b, **tables.numbers_of("chance", it.chance), "verdict": it.verdict}
            for it in study.comparisons
        ],
        "notes": notes,
        "left_out": [{"dir": str(it.path), "status": it.status, "reason": it.reason} for it in absent],
        "files": [str(out / name) for name in files],
    }
    parts = [tables.as_text(scores), tables.as_text(comparisons), notes]
    parts.append([f"Left out: {it.path} ({it.status}: {it.reason})" for it in absent])
    return Report(out / PAGE, values, [line for part in parts if part for line in (*part, "")])


def template() -> jinja2.Template:
    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)


def differences(study: Study) -> dict[str, tables.Cells]:
    """For each task, the options in which the shown methods differ."""
    found = {}
    for task in list(study.by_task)[:SHOWN]:
        methods = [method for method in study.methods if method.label in study.shown]
        configs = {it.label: one.values for it in methods for one in it.members if one.task == task}
        if keys := differing(list(configs.values())):
            found[task] = [
                ["Option", *configs],
                *([key, *(it.get(key, "") for it in configs.values())] for key in keys),
            ]
    return found


def write(out: Path, files: Mapping[str, bytes]) -> None:
    """It replaces an earlier report, and nothing else."""
    try:
        is_ours = (out / PAGE).is_file() and MARK in (out / PAGE).read_bytes()
        for taken in (out / name for name in files if not is_ours and (out / name).exists()):
            raise InputError(f"{taken} exists, and is not from a report. Name another folder with --out.")
        for name, content in files.items():
            publish(out / name, content)
        stale = [f"{name}.{kind}" for name in figures.CAPTIONS for kind in ("png", "pdf")] * is_ours
        for name in set(stale) - files.keys():
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Name another folder with --out."
        ) from error
