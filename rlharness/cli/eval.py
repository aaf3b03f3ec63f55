"""`rlharness eval RUN|FILE`"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from rlharness.cli.arguments import add_checkpoint, checkpoint_of, only_json_on_stdout, run_parser
from rlharness.cli.summary import policy_scores, score_in_words
from rlharness.core.errors import InputError
from rlharness.core.options import parse_value
from rlharness.runs.strangers import distrust


def main(arguments: Sequence[str]) -> int:
    parser = run_parser("eval", "a run folder, or a model file")
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="eval.env.*; for a file: env=NAME, env.*, seed"
    )
    parser.add_argument("--episodes", metavar="N", help="by default, the run's eval.episodes")
    parser.add_argument(
        "--video", type=Path, metavar="FILE", help="film the first episode: .gif, .mp4, .webm"
    )
    add_checkpoint(parser)
    options = parser.parse_intermixed_args(arguments)
    episodes = parse_value(int | None, options.episodes, "--episodes", {"at least": 1})
    which, path = checkpoint_of(options), options.run.expanduser()
    video = options.video and options.video.expanduser().absolute()
    names_env = any(override.startswith(("env=", "env.id=")) for override in options.overrides)
    is_stranger = path.is_file() and not (
        names_env or (path.absolute().parent.parent / "manifest.json").exists()
    )
    if is_stranger:
        sys.path.remove(str(Path.cwd()))  # the file may name a module that came with it
    if path.is_file():
        distrust((path := path.absolute()).parent.parent)
    else:
        path = distrust(path)

    from rlharness.core.registry import Registry
    from rlharness.training.scoring import score_of

    try:
        with only_json_on_stdout(options):
            score = score_of(path, Registry(), episodes, which, options.overrides, video)
    except InputError as error:
        if is_stranger and isinstance(error.__cause__, ModuleNotFoundError):
            advice = (
                "For a model file, the working directory counts only if you give env= or env.id= yourself."
            )
            raise InputError(f"{error} {advice}") from error
        raise
    step = "" if score["step"] is None else f", at step {score['step']:,}"
    lines = [score_in_words(score) + step, *(f"{name}: {it}" for name, it in policy_scores(score).items())]
    print(json.dumps(score, indent=2) if options.json else "\n".join(lines))
    return 0
