"""`rlharness export RUN`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlharness.cli.arguments import add_checkpoint, checkpoint_of, only_json_on_stdout, run_parser
from rlharness.cli.summary import aligned, check_in_words
from rlharness.cli.terminal import show
from rlharness.runs.strangers import distrust


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("export")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="any option of export.*")
    parser.add_argument(
        "--format", action="append", metavar="NAME", help="onnx, torchscript or pt2; or several"
    )
    parser.add_argument("--opset", metavar="N", help="of ONNX, from 15")
    parser.add_argument("--batch-size", metavar="N", help="fix the batch axis")
    parser.add_argument(
        "--stochastic", action="store_const", const=True, help="sample, with noise as an input"
    )
    parser.add_argument("--part", default="policy", metavar="NAME", help="policy, critic or features")
    parser.add_argument("--policy", metavar="NAME", help="only this one of a game's several policies")
    add_checkpoint(parser)
    parser.add_argument("--out", type=Path, metavar="PATH", help="a file or a folder, in place of RUN/export")
    options = parser.parse_intermixed_args(arguments)
    which, out = checkpoint_of(options), options.out and options.out.expanduser().absolute()
    path = distrust(options.run)

    from rlharness.config.overrides import applied
    from rlharness.core.registry import Registry
    from rlharness.training.exporting import export_run

    flags: dict[str, Any] = {key: getattr(options, key) for key in ("opset", "batch_size", "stochastic")}
    flags["formats"] = options.format and ",".join(options.format)
    changes = applied({}, [override.removeprefix("export.") for override in options.overrides])
    changes |= {key: value for key, value in flags.items() if value is not None}
    with only_json_on_stdout(options):
        outcome = export_run(path, Registry(), out, which, options.part, changes, options.policy)
    if options.json:
        files = {key: list(map(str, getattr(outcome, key))) for key in ("files", "references")}
        print(json.dumps(files | {"step": outcome.step, "checks": outcome.checks}, indent=2))
    else:
        checks = [(f"Check {name}", check_in_words(check)) for name, check in outcome.checks.items()]
        written = [("Wrote", str(file)) for file in outcome.files + outcome.references]
        show(aligned([("Checkpoint", f"step {outcome.step:,}"), *checks, *written]))
    outcome.expect_passed()
    return 0
