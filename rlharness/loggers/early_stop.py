from dataclasses import dataclass
from typing import Any

from rlharness.core.errors import InputError
from rlharness.core.logger import Logger, LoggerConfig, RunView
from rlharness.core.options import option


@dataclass(frozen=True)
class EarlyStopConfig(LoggerConfig):
    score: float | None = option(None, help="Stop once the score is this or more.")
    patience: int | None = option(
        None, at_least=1, help="Stop after this many steps without a new best score."
    )


class EarlyStop(Logger):
    """Stops at a score, or when it no longer rises: that of eval.every, or else the training return."""

    def __init__(self, config: EarlyStopConfig) -> None:
        super().__init__(config)
        if config.score is None and config.patience is None:
            raise InputError("logger=early_stop needs logger.early_stop.score or logger.early_stop.patience.")
        self.best: tuple[float, int] | None = None  # the score, and its step

    def on_start(self, run: RunView) -> None:
        self.metric = "eval_mean" if run.config["eval"]["every"] else "episode_return"
        for line in run.metrics():
            self.verdict(line)

    def on_metrics(self, metrics: dict[str, Any]) -> None:
        if reason := self.verdict(metrics):
            self.stop(reason)

    def verdict(self, line: dict[str, Any]) -> str | None:
        if (score := line.get(self.metric)) is None:
            return None
        if self.best is None or score > self.best[0]:
            self.best = score, line["step"]
        if self.config.score is not None and score >= self.config.score:
            return f"{self.metric} reached {score:.4g}"
        if self.config.patience and line["step"] - self.best[1] >= self.config.patience:
            return f"{self.metric} has not risen since step {self.best[1]:,}"
        return None
