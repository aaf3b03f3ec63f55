"""What is printed when a run ends."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlharness.cli.terminal import printable, show_error


def score_in_words(score: dict[str, Any]) -> str:
    cut = f" ({score['cut_short']} cut short by eval.max_steps)" if score["cut_short"] else ""
    return f"{score['mean']:.4g} ± {score['std']:.3g} over {score['episodes']} greedy episodes{cut}"


def policy_scores(score: dict[str, Any]) -> dict[str, str]:
    return {
        f"  {name}": f"{it['mean']:.4g} ± {it['std']:.3g}" for name, it in score.get("policies", {}).items()
    }


def check_in_words(check: dict[str, Any]) -> str:
    return f"passed, largest error {check['max_error']:.2g}" if check["passed"] else "FAILED"


def as_argument(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path)[0] == "-" else str(path))


def report(folder: Path, result: dict[str, Any], as_json: bool) -> int:
    """Print how a run ended, and return the exit status."""
    print(json.dumps(result | {"dir": str(folder)}) if as_json else summary(folder, result), flush=True)
    if result["status"] == "failed":
        show_error(result["error"])
        return 1
    return 128 + result["signal"] if result["status"] == "interrupted" else 0


def summary(folder: Path, result: dict[str, Any]) -> str:
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    speed = f"{result['train_seconds']:.1f} s, {result['steps_per_second']:,.0f} a second"
    rows = {result["status"].capitalize(): f"{result['steps']:,} steps in {speed}"}
    if result.get("stopped"):
        rows["Stopped early"] = result["stopped"]
    if result["eval"]:
        rows["Score"] = score_in_words(result["eval"])
        rows |= policy_scores(result["eval"])
    if (best := result["best"]) and best["step"] != result["steps"]:
        rows["Best checkpoint"] = ", ".join(f"{key} {round(value, 2):,}" for key, value in best.items())
    if not result["exact"]:
        rows["Inexact"] = "manifest.json says why"
    if result["fingerprint"]:
        rows["Fingerprint"] = result["fingerprint"]
    rows |= {f"Check {name}": check_in_words(check) for name, check in result["checks"].items()}
    rows["Folder"] = str(shown)
    if result["eval"] and (
        models := sorted(it for it in folder.glob("export/**/policy.*") if it.stem == "policy")
    ):
        rows["Models"] = ", ".join(str(model.relative_to(folder)) for model in models)
    if (folder / "traceback.txt").exists():
        rows["Details"] = "traceback.txt"
    verb = "eval {} --episodes 100" if result["eval"] else "resume {}"
    rows["Next"] = "rlharness " + verb.format(as_argument(shown))
    return "\n".join(map(printable, aligned(list(rows.items()))))


def aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max(18, *(len(label) for label, _ in rows))
    return [f"{label:<{width}} {text}" for label, text in rows]
