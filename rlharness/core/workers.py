"""Objects that live in this process or in one process each, behind the same two methods."""

import os
import select
import signal
import time
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from operator import methodcaller
from pathlib import Path
from typing import Any, NoReturn

import torch

from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.processes import cause_of_death, die_with, flush, fork

PATIENCE = 2.0  # seconds that a worker gets to close its object
LINGER = 0.002  # seconds: about as long as a small policy takes to act


class Local:
    def __init__(self, builders: Mapping[str, Callable[[], Any]]) -> None:
        self.objects = [guarded(build) for build in builders.values()]

    def call(self, method: str, *arguments: Any) -> list[Any]:
        return [guarded(getattr(one, method), *arguments) for one in self.objects]

    def close(self) -> None:
        self.call("close")


def guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call with the same torch settings in any process. An error comes out in words, and can be pickled."""
    threads = torch.get_num_threads()
    try:
        if threads > 1:
            torch.set_num_threads(1)  # a thread pool does not survive a fork
        with torch.enable_grad():
            return function(*arguments)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise in_words(error) from error
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def in_words(error: Exception) -> RunError:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return RunError(f"{describe(error)} ({Path(place.filename).name}, line {place.lineno})")


class Workers:
    """Forked, so that they start in milliseconds and know all that this process has defined or registered."""

    def __init__(self, builders: Mapping[str, Callable[[], Any]], linger: float = LINGER) -> None:
        """The keys of `builders` name the workers in messages."""
        if not hasattr(os, "fork"):
            raise InputError("worker processes need a system that can fork. Leave out the workers.")
        self.workers: list[Worker] = []
        self.close = weakref.finalize(self, dismiss, self.workers, os.getpid())
        try:
            self.workers.extend(Worker(name, build, linger) for name, build in builders.items())
            self.answers()
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: Any) -> list[Any]:
        self.send(method, [arguments] * len(self.workers))
        return self.answers()

    def send(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> None:
        """Each worker gets arguments of its own. `answers` waits for the results."""
        for worker, own in zip(self.workers, arguments, strict=True):
            worker.send((method, own))

    def answers(self) -> list[Any]:
        answers = [worker.receive() for worker in self.workers]
        if errors := [answer for answer in answers if isinstance(answer, Exception)]:
            raise errors[0]
        return answers


class Worker:
    def __init__(self, name: str, build: Callable[[], Any], linger: float) -> None:
        self.name = name
        self.pipe, theirs = Pipe()
        self.status: int | None = None
        parent = os.getpid()
        self.pid = fork()
        if self.pid == 0:
            serve(build, theirs, parent, linger)
        with suppress(OSError):  # it has already died
            os.setpgid(self.pid, self.pid)  # out of the terminal's reach, with all that it starts
        theirs.close()
        self.poller = poller_of(self.pipe)

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` will say why
            self.pipe.send(message)

    def receive(self) -> Any:
        # A process that the worker started may hold the pipe open after the worker's death.
        with suppress(EOFError, OSError):
            while not (self.poller.poll(200) or self.ended(0)):
                pass
            if self.poller.poll(0):  # it may have answered just before it ended
                return self.pipe.recv()
        self.ended(PATIENCE)
        how = cause_of_death(self.status or 0)
        raise RunError(f"{self.name} with process id {self.pid} {how}.")

    def ended(self, wait: float) -> bool:
        deadline = time.monotonic() + wait
        while self.status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self.status = os.waitstatus_to_exitcode(status)
            elif time.monotonic() >= deadline:
                return False
            else:
                time.sleep(0.002)
        return True


def dismiss(workers: list[Worker], owner: int) -> None:
    if os.getpid() != owner:  # a later fork has a copy of this object
        return
    for worker in workers:
        worker.send(("close", ()))
    deadline = time.monotonic() + PATIENCE
    for worker in workers:
        worker.ended(deadline - time.monotonic())
        with suppress(OSError):  # neither it nor anything that it started is left
            os.killpg(worker.pid, signal.SIGKILL)
        worker.ended(PATIENCE)
        worker.pipe.close()


def serve(build: Callable[[], Any], pipe: Connection, parent: int, linger: float) -> NoReturn:
    status = 1
    try:
        die_with(parent)
        # If a child of its own kept the pipe open, a large message would wait for ever after its death.
        os.register_at_fork(after_in_child=pipe.close)
        # Ctrl-C and a scheduler's SIGTERM are for the parent, which still has to end its iteration.
        # Unlike SIG_IGN, a handler is not passed on to the programs that an environment starts.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        os.setpgid(0, 0)  # either side may get there first
        served, method, poller = attempt(build), "", poller_of(pipe)
        pipe.send(served if isinstance(served, Exception) else None)
        while method != "close" and not isinstance(served, Exception):
            stay_awake(poller, linger)
            method, arguments = pipe.recv()
            pipe.send(attempt(methodcaller(method, *arguments), served))
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        flush()
        os._exit(status)


def even_spans(count: int, parts: int) -> list[range]:
    """`range(count)`, cut into neighbouring parts of nearly one size."""
    return [range(*ends) for ends in pairwise(count * index // parts for index in range(parts + 1))]


def poller_of(pipe: Connection) -> "select.poll":
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    return poller


def stay_awake(poller: "select.poll", seconds: float) -> None:
    """Stay on this core, giving way to others. Workers that sleep are often woken on the same one."""
    deadline = time.perf_counter() + seconds
    while not poller.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or else the error."""
    try:
        return guarded(function, *arguments)
    except (InputError, RunError) as error:
        return for_the_parent(error)


def for_the_parent(error: Exception) -> Exception:
    """The error that is being handled, in a form that can be sent."""
    told = error if isinstance(error, InputError | RunError) else in_words(error)
    told.add_note(f"In a worker:\n{traceback.format_exc()}")
    return told
