"""The figures of a study. They use no pyplot, so they need no display and share no state."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from rlharness.studies import curves, statistics
from rlharness.studies.statistics import Estimate
from rlharness.studies.study import STATISTICS, Study

WIDTH = 7.5  # inches
# Paul Tol's vibrant colours, which stay apart for colour-blind readers. Past six, dashes tell methods apart.
COLOURS = ("#0077BB", "#EE7733", "#009988", "#CC3311", "#33BBEE", "#EE3377")
STYLE = {
    **{"font.size": 9, "axes.titlesize": 10, "legend.frameon": False, "grid.color": "#E6E6E6"},
    **{"axes.grid": True, "axes.axisbelow": True, "axes.spines.top": False, "axes.spines.right": False},
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # a $ in a name is just that
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
CAPTIONS = {
    "scores": "Final scores, with 95% intervals. Each dot is a run.",
    "improvement": "The chance that a run of one method scores more than a run of the other.",
    "curves_steps": "Learning curves by steps: the IQM over seeds, with a 95% band.",
    "curves_time": "Learning curves by time: the IQM over seeds, with a 95% band.",
    "profiles": "Performance profiles: the share of runs that reach each score, with a 95% band.",
}


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


def pictures(study: Study, panels: Sequence[curves.Panel]) -> list[Picture]:
    with own_style():
        return [rendered(*drawn) for drawn in Painter(study).figures(panels)]


@contextmanager
def own_style() -> Iterator[None]:
    """Whatever a matplotlibrc says, the same study gives the same bytes."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def rendered(name: str, figure: Figure) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # or each file would be laid out and drawn twice
    figure.savefig(png, format="png", dpi=200, metadata={"Software": None})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, CAPTIONS[name], png.getvalue(), pdf.getvalue())


class Painter:
    def __init__(self, study: Study) -> None:
        self.study, self.unit = study, "Scaled score" if study.is_scaled else "Score"
        self.pens: dict[str, dict[str, Any]] = {
            method: {
                "color": COLOURS[index % len(COLOURS)],
                "linestyle": "-" if index < len(COLOURS) else "--",
            }
            for index, method in enumerate(study.shown)
        }
        self.rows = [row for row in study.overall if row.method in self.pens]

    def figures(self, panels: Sequence[curves.Panel]) -> Iterator[tuple[str, Figure]]:
        if self.rows:
            yield "scores", self.scores()
        if self.study.comparisons:
            yield "improvement", self.chances()
        if panels:
            yield "curves_steps", self.learning(panels, "step", "Steps")
            yield "curves_time", self.learning(panels, "seconds", "Seconds of training")
        if self.rows:
            yield "profiles", self.profiles()

    def scores(self) -> Figure:
        figure, plots = ladder([row.method for row in self.rows], len(STATISTICS))
        for plot, name in zip(plots, STATISTICS, strict=True):
            plot.set(title=name, xlabel=self.unit)
            for place, row in enumerate(self.rows):
                bar(plot, place, row.estimates[name], self.pens[row.method]["color"])
                dots = np.concatenate(list(self.study.samples(row.method).values()))
                plot.plot(
                    dots, np.full_like(dots, place + 0.32), ".", color="#555555", alpha=0.5, markersize=3
                )
        return figure

    def chances(self) -> Figure:
        pairs = self.study.comparisons
        is_one_against_all = len(pairs) > 1 and len({it.a for it in pairs}) == 1
        figure, (plot,) = ladder([it.b if is_one_against_all else f"{it.a} > {it.b}" for it in pairs], 1)
        subject = f" of {shortened(pairs[0].a, 50)} over each" * is_one_against_all
        plot.set(xlim=(-0.01, 1.01), xlabel=f"Probability of improvement{subject}")
        plot.axvline(0.5, color="#555555", linewidth=1)
        for place, it in enumerate(pairs):
            bar(plot, place, it.chance, self.pens[it.b if is_one_against_all else it.a]["color"])
        return figure

    def learning(self, panels: Sequence[curves.Panel], axis: str, label: str) -> Figure:
        columns = min(len(panels), 2 if len(panels) <= 4 else 3)
        rows = math.ceil(len(panels) / columns)
        figure = self.with_legend(rows * (3.4, 2.7, 2.0)[columns - 1], list(self.pens))
        for index, panel in enumerate(panels):
            plot = figure.add_subplot(rows, columns, index + 1)
            plot.set(title=wrapped(panel.task, 90 // columns), xlabel=label, ylabel=panel.quantity)
            plot.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "step" else "{x:g}")
            for band in panel.bands[axis]:
                self.line(plot, band.method, band.grid, band.iqm)
        return figure

    def profiles(self) -> Figure:
        samples = {row.method: list(self.study.samples(row.method).values()) for row in self.rows}
        scores = np.concatenate([each for tasks in samples.values() for each in tasks])
        margin = 0.02 * (np.ptp(scores) or 1)
        grid = np.linspace(scores.min() - margin, scores.max() + margin, 2 * curves.POINTS)
        plot = (figure := self.with_legend(3.4, list(samples))).add_subplot()
        plot.set(xlabel=self.unit, ylabel="Share of runs with at least that score", ylim=(-0.02, 1.02))
        for method, tasks in samples.items():
            self.line(plot, method, grid, statistics.profile(tasks, grid, curves.RESAMPLES))
        return figure

    def line(self, plot: Axes, method: str, grid: np.ndarray, along: Estimate) -> None:
        pen, shade = self.pens[method], 0.2 if len(self.pens) <= 4 else 0.08
        plot.fill_between(grid, along.low, along.high, color=pen["color"], alpha=shade, linewidth=0)
        plot.plot(grid, along.value, marker="." if grid[0] == grid[-1] else "", linewidth=1.5, **pen)

    def with_legend(self, height: float, methods: list[str]) -> Figure:
        labels = [shortened(method, 110) for method in methods]
        columns = max(1, min(len(labels), 115 // (max(map(len, labels)) + 10)))
        figure = Figure((WIDTH, height + 0.2 * math.ceil(len(labels) / columns)), layout="constrained")
        handles = [Line2D([], [], **self.pens[method]) for method in methods]
        figure.legend(handles, labels, loc="outside upper center", ncols=columns)
        return figure


def ladder(names: Sequence[str], columns: int) -> tuple[Figure, list[Axes]]:
    """Plots side by side, with a rung for each name."""
    labels = [wrapped(name, 44) for name in names]
    rung = 0.18 + 0.14 * max(label.count("\n") + 1 for label in labels)
    figure = Figure((WIDTH, 0.9 + rung * len(labels)), layout="constrained")
    plots = list(figure.subplots(1, columns, sharex=True, sharey=True, squeeze=False)[0])
    plots[0].set_yticks(range(len(labels)), labels)
    plots[0].set_ylim(len(labels) - 0.4, -0.6)
    for plot in plots:
        plot.grid(False, axis="y")
        plot.tick_params(left=False)
        plot.spines["left"].set_visible(False)
    return figure, plots


def bar(plot: Axes, place: int, it: Estimate, colour: str) -> None:
    plot.plot([it.low, it.high], [place, place], color=colour, linewidth=9, solid_capstyle="butt", alpha=0.6)
    plot.plot(it.value, place, "|", color="black", markersize=10, markeredgewidth=1.5)


def wrapped(name: str, width: int) -> str:
    return textwrap.fill(shortened(name, 3 * width), width)


def shortened(name: str, length: int) -> str:
    """The end of a name tells it from its kin, so the middle goes."""
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"
