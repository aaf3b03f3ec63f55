"""`rlharness verify RUN [--steps N]`"""

import json
from collections.abc import Sequence
from contextlib import closing

from rlharness.cli.arguments import only_json_on_stdout, run_parser
from rlharness.cli.findings import findings, listing
from rlharness.cli.terminal import show
from rlharness.core.errors import InputError
from rlharness.core.options import parse_value
from rlharness.runs.strangers import distrust
from rlharness.runs.sweep import SweepFolder


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("verify", "the folder of a run or of a sweep")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="deploy and its options; for a sweep, hydra/launcher",
    )
    parser.add_argument("--again", action="store_true", help="for a sweep: also the runs that passed before")
    parser.add_argument("--steps", metavar="N", help="stop at the first fingerprint at or past N steps")
    options = parser.parse_intermixed_args(arguments)
    steps = parse_value(int | None, options.steps, "--steps", {"at least": 1})
    path = distrust(options.run)

    from rlharness.cli.progress import Progress
    from rlharness.config.overrides import launcher_and_rest
    from rlharness.core.registry import Registry
    from rlharness.training.verify import verify_run

    if SweepFolder(path).file.is_file():
        from rlharness.cli.sweeps import follow, of_verifying
        from rlharness.sweeps import sweep
        from rlharness.sweeps.launcher import Launcher

        launcher, rest = launcher_and_rest(options.overrides)
        if rest:
            raise InputError(f"verify repeats a sweep as it was, so it cannot take {rest[0]}.")
        with closing(Progress()):
            ends = sweep.verify(path, steps, options.again, chosen := Launcher(launcher))
            return follow(ends, chosen, of_verifying, options.json)

    with closing(Progress()) as progress, only_json_on_stdout(options):
        report = verify_run(path, Registry(), steps, progress.toward, options.overrides)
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
