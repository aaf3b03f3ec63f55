"""`rlharness check KIND=NAME [key=value ...]`"""

import json
import logging
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from unittest import SkipTest

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.terminal import show
from rlharness.core.errors import InputError, suggest


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness check", description=VERBS["check"])
    parser.add_argument("plugin", metavar="KIND=NAME", help="such as algo=mine, or env=my_module:Id-v0")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for training")
    parser.add_argument("--skip", action="append", default=[], metavar="CHECK", help="such as compiled")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_intermixed_args(arguments)
    # Modules may be named first, as they are loaded first.
    plugin, *overrides = sorted(
        [options.plugin, *options.overrides], key=lambda it: it.startswith("plugins=")
    )

    from rlharness.testing.kit import NAMES, checks

    todo = {check.name: check for check in checks(plugin, *overrides)}
    skipped = {name for names in options.skip for name in names.split(",")}
    for name in skipped - NAMES:
        raise InputError(f"{name} is not a check. {suggest(name, NAMES)}")
    # The kit's own runs would warn of what its checks go on to report.
    logging.getLogger("rlharness").addHandler(logging.NullHandler())
    outcomes = {}
    for name, check in todo.items():
        with redirect_stdout(sys.stderr):
            status, reason = ("skipped", "as asked") if name in skipped else outcome_of(check)
        outcomes[name] = {
            "status": status,
            "passed": None if status == "skipped" else not reason,
            "reason": reason,
        }
        if not options.json:
            line = (
                f"{name:<19}{status.upper() if status == 'failed' else status}{f': {reason}' * bool(reason)}"
            )
            show(
                textwrap.wrap(
                    line, 110, subsequent_indent=" " * 19, break_long_words=False, break_on_hyphens=False
                )
            )
            sys.stdout.flush()
    failed = [name for name, outcome in outcomes.items() if outcome["status"] == "failed"]
    if options.json:
        print(json.dumps({"plugin": plugin, "passed": not failed, "checks": outcomes}, indent=2))
    else:
        show([f"{plugin} fails {', '.join(failed)}." if failed else f"{plugin} passes."])
    return int(bool(failed))


def outcome_of(check: Callable[[], None]) -> tuple[str, str | None]:
    try:
        check()
    except SkipTest as why:
        return "skipped", str(why)
    except AssertionError as error:
        return "failed", str(error)
    return "passed", None
