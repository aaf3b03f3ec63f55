"""The picture of its learning curve that each run leaves. Matplotlib would take a tenth of a short run."""

import math
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlharness.core.errors import InputError
from rlharness.core.files import published
from rlharness.runs.curve import Curve, read_curve
from rlharness.runs.folder import RunFolder

WIDTH, HEIGHT = 1600, 1000  # twice the final size, which smooths the lines
LEFT, RIGHT, TOP, BOTTOM = 170, 1520, 170, 870
INK, GRID, COLOURS = "#333333", "#E6E6E6", ("#0077BB", "#EE7733")


def write_picture(folder: RunFolder, title: str) -> None:
    curves = {}
    for label, is_evaluated in (("Training return", False), ("Evaluation return", True)):
        with suppress(InputError):  # it has none
            curves[label] = read_curve(folder.metrics, is_evaluated, points=200)
    if curves:
        with published(folder.curve) as draft:
            draw(title, curves).save(draft, "png", compress_level=1)


def draw(title: str, curves: dict[str, Curve]) -> Image.Image:
    """`curves` are by their labels."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(28)
    steps = ticks(0, max(curve.step.max() for curve in curves.values()))
    scores = np.concatenate([curve.score for curve in curves.values()])
    levels = ticks(scores.min(), scores.max())

    def place(step: float, score: float) -> tuple[float, float]:
        across, up = step / steps[-1], (score - levels[0]) / (levels[-1] - levels[0])
        return LEFT + across * (RIGHT - LEFT), BOTTOM - up * (BOTTOM - TOP)

    for step in steps:
        pen.line([foot := place(step, levels[0]), place(step, levels[-1])], GRID, 2)
        pen.text((foot[0], BOTTOM + 16), f"{step:,.10g}", INK, font, "mt")
    for level in levels:
        pen.line([start := place(0, level), place(steps[-1], level)], GRID, 2)
        pen.text((LEFT - 16, start[1]), f"{level:z,.6g}", INK, font, "rm")
    pen.text((LEFT, 40), title, INK, ImageFont.load_default(36))
    pen.text(((LEFT + RIGHT) / 2, BOTTOM + 70), "Steps", INK, font, "mt")
    for index, (label, curve) in enumerate(curves.items()):
        points = list(map(place, curve.step, curve.score))
        pen.line(points, COLOURS[index], 4, "curve")
        pen.circle(points[-1], 8, COLOURS[index])
        pen.text((LEFT + 260 * index, 104), label, COLOURS[index], font)
    return image.reduce(2)


def ticks(low: float, high: float) -> list[float]:
    """Round numbers, from `low` or less to `high` or more."""
    if high - low <= 1e-6 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    power = 10 ** math.floor(math.log10((high - low) / 6))
    gap = next(power * it for it in (1, 2, 5, 10) if power * it >= (high - low) / 6.001)
    return [gap * count for count in range(math.floor(low / gap), math.ceil(high / gap) + 1)]
