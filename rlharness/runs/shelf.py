"""Which checkpoints a run keeps: the newest few, and the best."""

from typing import Any

from rlharness.runs import checkpoints, logs, record
from rlharness.runs.folder import RunFolder
from rlharness.runs.state import State


class Shelf:
    """Scores come from the metrics: evaluations if the run has them, or else the latest training return."""

    def __init__(self, folder: RunFolder, keep: int, evaluates: bool) -> None:
        self.folder, self.keep = folder, keep
        self.metric = "eval_mean" if evaluates else "episode_return"
        self.score: float | None = None  # of the run as it is now
        self.scores: dict[int, float | None] = dict.fromkeys(folder.saved())
        for line in logs.read(folder.metrics):
            self.note(line)
        self.note_result(record.read_result(folder))

    def note_result(self, result: dict[str, Any]) -> None:
        if self.metric == "eval_mean" and result.get("eval"):
            self.note({"step": result["steps"], "eval_mean": result["eval"]["mean"]})

    def note(self, line: logs.Line) -> None:
        self.score = line.get(self.metric, None if self.metric == "eval_mean" else self.score)
        if line["step"] in self.scores:
            self.scores[line["step"]] = self.score

    def best(self) -> dict[str, Any] | None:
        """Of equals, the latest."""
        ranked = [(score, step) for step, score in self.scores.items() if score is not None]
        return dict(zip((self.metric, "step"), max(ranked), strict=True)) if ranked else None

    def is_new_best(self) -> bool:
        best = self.best()
        return self.score is not None and (best is None or self.score > best[self.metric])

    def add(self, state: State, step: int) -> None:
        checkpoints.save(state, self.folder.checkpoint(step))
        self.scores[step] = self.score
        best = self.best()
        for old in sorted(self.scores)[: -self.keep]:
            if best is None or old != best["step"]:
                self.folder.checkpoint(old).unlink(missing_ok=True)
                del self.scores[old]
