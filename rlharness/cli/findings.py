"""A comparison of two runs, in words."""

import json
import re
from typing import Any


def findings(report: dict[str, Any], last_step: int) -> list[str]:
    lines = []
    if (parted := report["parted"]) and parted["after_step"] is None:
        lines.append(
            f"They differ from the start, at step {parted['by_step']:,}, in {', '.join(parted['parts'])}."
        )
    elif parted:
        first = parted["first"] or parted["parts"]
        later = [part for part in parted["parts"] if part not in first]
        where = f"between step {parted['after_step']:,} and step {parted['by_step']:,}"
        lines.append(
            f"They part {where}, in {', '.join(first)}"
            + (f", and then in {', '.join(later)}." if later else ".")
        )
        if not parted["first"]:
            lines.append("Runs with fingerprint.every=1 would show which came first.")
    elif (agreed := report["agree_to_step"] or 0) < last_step:
        lines.append(f"The fingerprints agree up to step {agreed:,}. There is no later one to compare.")
    if metrics := report["metrics"]:
        lines.append(
            f"The metrics first differ at step {metrics['step']:,}, in {', '.join(metrics['keys'])}."
        )
    return lines + [f"Marked inexact, as {reason}" for reason in report["inexact"]]


def listing(what: str, differences: list[dict[str, Any]]) -> list[str]:
    if not differences:
        return [f"No difference in {what}."]
    return [
        f"Differences in {what}:",
        *(f"  {it['key']}: {brief(it['a'])} -> {brief(it['b'])}" for it in differences),
    ]


def brief(value: Any) -> str:
    return re.sub(
        r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", json.dumps(value, default=str, ensure_ascii=False)
    )
