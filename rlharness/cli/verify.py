"""`rlharness verify RUN [--steps N]`"""

import json
from collections.abc import Sequence
from contextlib import closing

from rlharness.cli.arguments import only_json_on_stdout, run_parser
from rlharness.cli.findings import findings, listing
from rlharness.cli.strangers import distrust
from rlharness.cli.terminal import show
from rlharness.core.options import parse_value


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("verify")
    parser.add_argument("--steps", metavar="N", help="stop at the first fingerprint at or past N steps")
    options = parser.parse_args(arguments)
    steps = parse_value(int | None, options.steps, "--steps", {"at least": 1})
    path = distrust(options.run)

    from rlharness.cli.progress import Progress
    from rlharness.core.registry import Registry
    from rlharness.training.verify import verify_run

    with closing(Progress()) as progress, only_json_on_stdout(options):
        report = verify_run(path, Registry(), steps, progress.toward)
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        extent = f"{'all' if report['whole'] else 'the first'} {report['steps']:,} steps"
        verdict = (
            f"Verified: {extent} repeat, and the stored files are intact."
            if report["same"]
            else "Not verified."
        )
        changes = listing("code and platform, from the run to here", report["setup"])
        show([verdict, *findings(report, report["steps"]), *report["problems"], *changes])
    return 0 if report["same"] else 1
