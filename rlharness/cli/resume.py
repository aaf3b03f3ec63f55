"""`rlharness resume RUN [total_steps=N]`"""

from collections.abc import Sequence
from contextlib import closing

from rlharness.cli.arguments import only_json_on_stdout, run_parser
from rlharness.cli.summary import report
from rlharness.runs.strangers import distrust
from rlharness.runs.sweep import SweepFolder


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("resume", "the folder of a run or of a sweep")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="total_steps=N extends the run")
    parser.add_argument(
        "--inexact", action="store_true", help="if it cannot be restored exactly, go on from new episodes"
    )
    options = parser.parse_intermixed_args(arguments)
    path = distrust(options.run)

    from rlharness.cli.progress import Progress
    from rlharness.core.registry import Registry
    from rlharness.training.resume import resume_run

    if SweepFolder(path).file.is_file():
        from rlharness.cli.sweeps import follow, of_training
        from rlharness.config.overrides import launcher_and_rest
        from rlharness.sweeps import sweep
        from rlharness.sweeps.launcher import Launcher

        launcher, overrides = launcher_and_rest(options.overrides)
        with closing(Progress()) as progress:
            ends = sweep.resume(
                path, overrides, options.inexact, chosen := Launcher(launcher), progress.toward
            )
            return follow(ends, chosen, of_training, options.json)

    with closing(Progress()) as progress, only_json_on_stdout(options):
        run = resume_run(path, Registry(), options.overrides, options.inexact, progress.toward)
    return report(run.dir, run.result, options.json)
