"""Ctrl-C and SIGTERM, which a run answers by saving before it stops."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

ECHO = 1.0  # seconds in which signals count as one: `timeout` signals the process, and then its group


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self.first_at = 0.0
        self.waiting = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Either signal raises KeyboardInterrupt, unless `deferred`. There, only an insistent one does."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        usual = {number: signal.signal(number, self.note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self.waiting = True
        try:
            yield
        finally:
            self.waiting = False

    def note(self, number: int, frame: object) -> None:
        if self.received is None:
            self.received, self.first_at = number, time.monotonic()
        if not self.waiting or time.monotonic() > self.first_at + ECHO:
            raise KeyboardInterrupt
