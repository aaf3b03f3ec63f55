"""A study's tables as text, CSV and LaTeX."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

from rlharness.studies.grouping import grouped
from rlharness.studies.statistics import Estimate
from rlharness.studies.study import STATISTICS, Row, Study

Cells = list[list[str]]

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}  # those two, after a \\
LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "\n": " ", "\r": " "}


def scores(study: Study) -> Cells:
    cells = [["Task", "Method", "Seeds", *STATISTICS]]
    for rows in grouped(study.table, lambda row: row.task).values():
        places = decimals(rows)
        for row in rows:
            numbers = [spelled(row.estimates[name], places) if row.estimates else "" for name in STATISTICS]
            seeds = f"{row.seeds} of {row.seeds + row.missing}" if row.missing else str(row.seeds)
            cells.append([row.task, row.method, seeds, *numbers])
    return cells


def comparisons(study: Study) -> Cells:
    rows = [[it.a, it.b, spelled(it.chance, 2), it.verdict] for it in study.comparisons]
    return [["Method", "Against", "Chance of a higher score", "Verdict"], *rows] if rows else []


def decimals(rows: Sequence[Row]) -> int:
    """For four digits of a task's largest score."""
    largest = max((abs(it.value) for row in rows for it in row.estimates.values()), default=0)
    return min(12, max(0, 3 - math.floor(math.log10(largest or 1))))


def spelled(it: Estimate, places: int) -> str:
    value, low, high = (f"{number:z.{places}f}" for number in it)
    return value if math.isnan(it.low) else f"{value} ({low}, {high})"


def as_text(cells: Cells) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def as_values(row: Row) -> dict[str, Any]:
    """Unrounded, and None where there is no number."""
    values: dict[str, Any] = {key: getattr(row, key) for key in ("task", "method", "seeds", "missing")}
    for name in STATISTICS:
        values |= numbers_of(name.lower(), row.estimates.get(name, Estimate(math.nan, math.nan, math.nan)))
    return values


def numbers_of(name: str, it: Estimate) -> dict[str, float | None]:
    keys = name, f"{name}_low", f"{name}_high"
    return {key: None if math.isnan(number) else float(number) for key, number in zip(keys, it, strict=True)}


def as_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    """A spreadsheet would run text that begins like a formula, so an apostrophe goes before it."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([*map(list, rows[:1]), *(map(inert, row.values()) for row in rows)])
    return text.getvalue().encode(errors="backslashreplace")


def as_latex(cells: Cells) -> bytes:
    def line(row: list[str]) -> str:
        names = [cell.translate(str.maketrans(LATEX)) for cell in row[:3]]
        return " & ".join(names + [cell.replace("-", "$-$") for cell in row[3:]]) + r" \\"

    heading, *body = map(line, cells)
    lines = [
        r"% It needs \usepackage{booktabs}.",
        r"\begin{tabular}{llrrrr}",
        r"\toprule",
        heading,
        r"\midrule",
    ]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", ""]).encode(errors="backslashreplace")
