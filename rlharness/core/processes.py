"""Forked processes that do not outlive their parent."""

import ctypes
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress

PR_SET_PDEATHSIG = 1


def fork() -> int:
    flush()  # or both processes would write what waits
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of torch's idle threads
        return os.fork()


def cause_of_death(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"


def die_with(parent: int) -> None:
    """Linux sees to it even while a simulator holds the interpreter's lock, which stops a thread."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
