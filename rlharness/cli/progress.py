"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import logging
import sys
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from rlharness.cli.terminal import printable

LINES = 10
SECONDS_BETWEEN_LINES = 60


class Progress(logging.Handler):
    """Call it with each iteration's metrics. Until it is closed, it also shows the package's log."""

    def __init__(self) -> None:
        super().__init__()
        self.total, self.is_terminal = 1, sys.stderr.isatty()
        self.episode_return = ""
        self.printed = (0, 0.0)  # the step and the seconds of the last plain line
        self.bar: tqdm[Any] | None = None
        self.logger = logging.getLogger("rlharness")
        self.logger.setLevel(logging.INFO)
        self.logger.addHandler(self)

    def toward(self, total_steps: int) -> "Progress":
        self.total = max(1, total_steps)
        return self

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            tqdm.write(printable(record.getMessage()), sys.stderr)

    def __call__(self, record: dict[str, Any]) -> None:
        with suppress(OSError):  # Ctrl-C also ends the `tee` that reads this, and the run has yet to save
            self.show(record)

    def show(self, record: dict[str, Any]) -> None:
        step, seconds = record["step"], max(record["seconds"], 1e-4)
        if "episode_return" in record:
            self.episode_return = f"return {record['episode_return']:.4g}, "
        if self.is_terminal:
            status = self.status(step, seconds)
            if self.bar is None:
                layout = "{percentage:3.0f}%|{bar}| {n:,} steps{postfix}"
                self.bar = tqdm(
                    total=self.total, bar_format=layout, postfix=status, dynamic_ncols=True, leave=False
                )
            self.bar.set_postfix_str(status, refresh=False)
            self.bar.update(min(step, self.total) - self.bar.n)
        elif (
            step * LINES // self.total > self.printed[0] * LINES // self.total
            or seconds > self.printed[1] + SECONDS_BETWEEN_LINES
        ):
            self.printed = step, seconds
            print(f"step {step:,} of {self.total:,}: {self.status(step, seconds)}", file=sys.stderr)

    def status(self, step: int, seconds: float) -> str:
        left = tqdm.format_interval(max(0, self.total - step) * seconds / max(step, 1))
        return f"{self.episode_return}{step / seconds:,.0f} steps/s, {left} left"

    def close(self) -> None:
        self.logger.removeHandler(self)
        if self.bar is not None:
            self.bar.close()
        super().close()
