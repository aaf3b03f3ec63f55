"""`rlharness eval RUN`"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.summary import score_in_words
from rlharness.core.options import parse_value


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness eval", description=VERBS["eval"])
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("--episodes", metavar="N", help="by default, the run's eval.episodes")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args(arguments)
    episodes = parse_value(int | None, options.episodes, "--episodes", {"at least": 1})
    import_nothing_from(options.run)

    from rlharness.training.stored import evaluate_run

    score = evaluate_run(options.run, episodes)
    print(
        json.dumps(score, indent=2) if options.json else f"{score_in_words(score)}, at step {score['step']:,}"
    )
    return 0


class NothingHere:
    def find_spec(self, name: str, target: object = None) -> None:
        return None


def import_nothing_from(folder: Path) -> None:
    """A run folder may come from a stranger, and may be the working directory or lie below it."""
    folder, installation = folder.resolve(), Path(sys.prefix).resolve()

    def hook(entry: str) -> NothingHere:
        place = Path(entry).resolve()
        if place.is_relative_to(folder) and not place.is_relative_to(installation):
            return NothingHere()
        raise ImportError  # leaves the entry to the usual hooks

    if (folder / "manifest.json").exists():
        sys.path_hooks.insert(0, hook)
        sys.path_importer_cache.clear()
