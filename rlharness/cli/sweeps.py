"""What is printed while a sweep is trained or verified, and when it ends."""

import json
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from rlharness.cli.findings import findings
from rlharness.cli.summary import as_argument, score_in_words
from rlharness.cli.terminal import show
from rlharness.sweeps.launcher import Launcher
from rlharness.sweeps.sweep import Ends

log = logging.getLogger(__name__)

GOOD = ("finished", "verified")


def of_training(result: dict[str, Any]) -> tuple[str, str]:
    return result["status"], result.get("error") or (score_in_words(result["eval"]) if result["eval"] else "")


def of_verifying(report: dict[str, Any]) -> tuple[str, str]:
    why = " ".join([*findings(report, report["steps"]), *report["problems"]])
    return "verified" if report["same"] else "not verified", why


def follow(
    ends: Ends, launcher: Launcher, judge: Callable[[dict[str, Any]], tuple[str, str]], as_json: bool
) -> int:
    """`judge` gives the status of a run, and more in words. Returns the exit status."""
    counts, lines, values, folder = Counter[str](), {}, {}, None
    for member, outcome in ends:
        number, folder, value = int(member.path.name), member.path.parent, outcome.value
        status, more = judge(value) if value else ("failed" if outcome.error else "unfinished", outcome.error)
        values[number] = value or {"status": status, "error": more, "dir": str(member.path.absolute())}
        line = " ".join([f"run {number}", *member.overrides]) + f" {status}" + f": {more}" * bool(more)
        counts[f"{status} before" if values[number].pop("is_old", False) else status] += 1
        if status != "unfinished":
            log.info("%s", line)
        if status not in (*GOOD, "unfinished"):
            lines[number] = line
    if as_json:
        print(*(json.dumps(values[number]) for number in sorted(values)), sep="\n", end="\n" * bool(values))
    elif folder:
        verb = "resume" if counts["unfinished"] or counts["interrupted"] else "report"
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        show(
            [
                f"Runs: {tally}.",
                *map(lines.__getitem__, sorted(lines)),
                f"Next: rlharness {verb} {as_argument(folder)}",
            ]
        )
    return (
        128 + launcher.signals.received
        if launcher.signals.received
        else int(bool(lines or counts["unfinished"]))
    )
