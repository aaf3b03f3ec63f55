"""`rlharness eval RUN`"""

import json
from collections.abc import Sequence
from typing import Literal

from rlharness.cli.arguments import only_json_on_stdout, run_parser
from rlharness.cli.strangers import distrust
from rlharness.cli.summary import score_in_words
from rlharness.core.options import parse_value


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("eval")
    parser.add_argument("--episodes", metavar="N", help="by default, the run's eval.episodes")
    parser.add_argument("--checkpoint", default="last", metavar="WHICH", help="last, best or a step")
    options = parser.parse_args(arguments)
    episodes = parse_value(int | None, options.episodes, "--episodes", {"at least": 1})
    which = parse_value(Literal["last", "best"] | int, options.checkpoint, "--checkpoint", {})
    path = distrust(options.run)

    from rlharness.core.registry import Registry
    from rlharness.training.stored import evaluate_run

    with only_json_on_stdout(options):
        score = evaluate_run(path, Registry(), episodes, which)
    print(
        json.dumps(score, indent=2) if options.json else f"{score_in_words(score)}, at step {score['step']:,}"
    )
    return 0
