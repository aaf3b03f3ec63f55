"""Ctrl-C and SIGTERM, which a run answers by saving before it stops."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self.waiting = False

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Either signal raises KeyboardInterrupt, unless it is the first and is `deferred`."""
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
        is_first, self.received = self.received is None, number
        if not (is_first and self.waiting):
            raise KeyboardInterrupt
