"""What is printed when a run ends."""

import shlex
from pathlib import Path
from typing import Any


def score_in_words(score: dict[str, Any]) -> str:
    cut = f" ({score['cut_short']} cut short by eval.max_steps)" if score["cut_short"] else ""
    return f"{score['mean']:.4g} ± {score['std']:.3g} over {score['episodes']} greedy episodes{cut}"


def summary(folder: Path, result: dict[str, Any]) -> str:
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    speed = f"{result['train_seconds']:.1f} s, {result['steps_per_second']:,.0f} a second"
    rows = {result["status"].capitalize(): f"{result['steps']:,} steps in {speed}"}
    if result["eval"]:
        rows["Score"] = score_in_words(result["eval"])
    if result["fingerprint"]:
        rows["Fingerprint"] = result["fingerprint"]
    for name, check in result["checks"].items():
        rows[f"Check {name}"] = (
            f"passed, largest error {check['max_error']:.2g}" if check["passed"] else "FAILED"
        )
    rows["Folder"] = str(shown)
    if models := sorted(folder.glob("export/policy.*")):
        rows["Models"] = ", ".join(str(model.relative_to(folder)) for model in models)
    if (folder / "traceback.txt").exists():
        rows["Details"] = "traceback.txt"
    if any(folder.glob("checkpoints/step-*")):
        rows["Next"] = f"rlharness eval {shlex.quote(str(shown))} --episodes 100"
    return "\n".join(f"{label:<19}{text}" for label, text in rows.items())
