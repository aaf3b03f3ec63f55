"""`rlharness resume RUN [total_steps=N]`"""

from collections.abc import Sequence
from contextlib import closing

from rlharness.cli.arguments import only_json_on_stdout, run_parser
from rlharness.cli.strangers import distrust
from rlharness.cli.summary import report


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("resume")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="total_steps=N extends the run")
    parser.add_argument(
        "--inexact", action="store_true", help="if it cannot be restored exactly, go on from new episodes"
    )
    options = parser.parse_intermixed_args(arguments)
    path = distrust(options.run)

    from rlharness.cli.progress import Progress
    from rlharness.core.registry import Registry
    from rlharness.training.resume import resume_run

    with closing(Progress()) as progress, only_json_on_stdout(options):
        run = resume_run(path, Registry(), options.overrides, options.inexact, progress.toward)
    return report(run.dir, run.result, options.json)
