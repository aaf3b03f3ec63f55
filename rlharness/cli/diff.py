"""`rlharness diff RUN RUN`"""

import json
from collections.abc import Sequence
from pathlib import Path

from rlharness.cli.arguments import run_parser
from rlharness.cli.findings import findings, listing
from rlharness.cli.terminal import show
from rlharness.runs.strangers import distrust


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("diff")
    parser.add_argument("other", type=Path, help="another run folder")
    options = parser.parse_args(arguments)
    paths = [distrust(path) for path in [run.expanduser().absolute() for run in (options.run, options.other)]]

    from rlharness.runs.comparison import diff

    report = diff(*paths)
    if options.json:
        print(json.dumps(report, indent=2, default=str))
        return 0 if report["same"] else 1
    lines = [f"Same bits over all {report['steps'][0]:,} steps." if report["same"] else "The runs differ."]
    if report["steps"][0] != report["steps"][1]:
        lines.append(f"They end at steps {report['steps'][0]:,} and {report['steps'][1]:,}.")
    show(
        [
            *lines,
            *findings(report, max(report["steps"])),
            *listing("config", report["config"]),
            *listing("code and platform", report["setup"]),
        ]
    )
    return 0 if report["same"] else 1
