"""Tells a run's loggers what happens, and keeps what they do away from the run."""

import copy
import logging
from collections.abc import Sequence
from typing import Any

from rlharness.core.errors import InputError, describe
from rlharness.core.hooks import Choice
from rlharness.core.logger import Logger
from rlharness.core.settings import preserved_settings

log = logging.getLogger(__name__)


class Audience:
    """The global generators need no guard, because they are reseeded before each use."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        self.loggers = {f"logger={choice.name}": build(choice) for choice in choices}
        self.failures: dict[str, str] = {}

    def tell(self, event: str, *news: Any) -> None:
        """A logger that raises hears no more. Training goes on, as it is worth more than its log."""
        for name, logger in self.loggers.items():
            try:
                if name not in self.failures:
                    with preserved_settings():
                        getattr(logger, event)(*copy.deepcopy(news))
            except (Exception, SystemExit) as error:
                self.failures[name] = f"its {event} raised {describe(error)}"
                log.warning("warning: %s is left out from here on, as %s", name, self.failures[name])

    def stop_reason(self) -> str | None:
        return next(
            (f"{name}: {it.stop_reason}" for name, it in self.loggers.items() if it.stop_reason), None
        )


def build(choice: Choice) -> Logger:
    try:
        with preserved_settings():
            return choice.cls(choice.options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"logger={choice.name} could not be made. {describe(error)}") from error
