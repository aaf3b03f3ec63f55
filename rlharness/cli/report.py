"""`rlharness report DIR... [--out DIR]`"""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.terminal import show
from rlharness.core.errors import InputError


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness report", description=VERBS["report"])
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a run, or a folder above runs")
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, report/ in the first DIR")
    parser.add_argument("--ignore", action="append", default=[], metavar="KEY", help="do not group by it")
    parser.add_argument(
        "--scale",
        action="append",
        default=[],
        metavar="TASK=LOW,HIGH",
        help="the scores that count as 0 and 1",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_intermixed_args(arguments)
    ranges = dict(map(scale, options.scale))

    from rlharness.studies.report import report

    folders, out = [it.expanduser() for it in options.folders], options.out and options.out.expanduser()
    made = report(folders, out, [key for keys in options.ignore for key in keys.split(",")], ranges)
    if options.json:
        print(json.dumps(made.values, indent=2))
    else:
        show([*made.lines, f"Wrote {made.page}, with figures and tables beside it."])
    return 0


def scale(text: str) -> tuple[str, tuple[float, float]]:
    task, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(","))
    except ValueError:
        low = high = 0
    if not (task and -math.inf < low < high < math.inf):
        raise InputError(f"--scale {text} must name a task and two rising numbers, as in cartpole=0,500.")
    return task, (low, high)
