"""Where a run's crews are: one in this process, or one in each worker of a deployment."""

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rlharness.config.schema import Config
from rlharness.core.algorithm import Algorithm
from rlharness.core.backend import Backend
from rlharness.core.deployment import Deployment, Needs
from rlharness.core.errors import InputError, RunError
from rlharness.core.hooks import HARNESS
from rlharness.core.workers import even_spans
from rlharness.runs.comparison import may_change_bits, setup_differences
from rlharness.training.actors.crew import Crew
from rlharness.training.actors.host import Host, setup_of
from rlharness.training.actors.wire import pack, unpack

log = logging.getLogger(__name__)


class Here:
    """Its actors use the learner's own algorithms, until they are detached."""

    def __init__(self, config: Config, backend: Backend) -> None:
        self.crew = Crew(config, backend, range(config.run.actors))
        env = self.crew.posts[0].env
        self.tasks, self.sources = env.tasks, env.sources()
        self.answer: list[Any] = []

    @property
    def has_copies(self) -> bool:
        return bool(self.crew.mirrors)

    def hire(self, algorithms: Sequence[Algorithm]) -> None:
        self.crew.algorithms = algorithms

    def send(self, method: str, *arguments: Any) -> None:
        self.answer = getattr(self.crew, method)(*arguments) or []

    def deal(self, method: str, items: Sequence[Any]) -> None:
        self.send(method, items)

    def receive(self) -> list[Any]:
        answer, self.answer = self.answer, []
        return answer

    def close(self) -> None:
        self.crew.close()


class Away:
    has_copies = True

    def __init__(self, config: Config, backend: Backend, deployment: Deployment) -> None:
        self.backend, self.deployment = backend, deployment
        with closing(
            Crew(config.with_options("env", num_envs=1).with_one_actor(), backend, range(1))
        ) as trial:
            self.tasks, self.sources = trial.posts[0].env.tasks, trial.posts[0].env.sources()
        self.spans = even_spans(config.run.actors, config.worker_count)
        hosts = {name_of(span): Host(config, span) for span in self.spans}
        ours = setup_of(config, self.sources, backend)
        needs = Needs(config.backend.options.threads, backend.device.type != "cpu", loose(ours["source"]))
        self.is_busy = False
        try:
            deployment.start(hosts, needs)
            self.send("open")
            for name, theirs in zip(hosts, self.receive(), strict=True):
                expect_same_setup(name, ours, theirs)
        except BaseException:
            deployment.stop()
            raise

    def hire(self, algorithms: Sequence[Algorithm]) -> None:
        self.send("hire", [algorithm.agent.task for algorithm in algorithms])
        self.receive()

    def send(self, method: str, *arguments: Any) -> None:
        self.post([pack((method, arguments))] * len(self.spans))

    def deal(self, method: str, items: Sequence[Any]) -> None:
        """Each crew gets the items of its own actors."""
        self.post([pack((method, (items[span.start : span.stop],))) for span in self.spans])

    def post(self, messages: Sequence[bytes]) -> None:
        if self.is_busy:
            raise RunError("the actors were cut off in the middle of their work, and cannot go on.")
        self.is_busy = True
        self.deployment.send(messages)

    def receive(self) -> list[Any]:
        started = time.perf_counter()
        try:
            replies = list(map(unpack, self.deployment.receive()))
        except RunError as error:
            raise RunError(f"{error} `rlharness resume` goes on from the last checkpoint.") from error
        self.is_busy = False
        waited = time.perf_counter() - started
        self.backend.build_seconds += min(waited, max(reply.build_seconds for reply in replies))
        for reply in replies:
            if isinstance(reply.value, Exception):
                raise reply.value
        return [item for reply in replies for item in reply.value or ()]

    def close(self) -> None:
        try:
            with suppress(RunError):
                self.send("close")
                self.receive()
        finally:
            self.is_busy = True
            self.deployment.stop()


def name_of(span: range) -> str:
    return (
        f"the worker of actor {span.start}"
        if len(span) == 1
        else f"the worker of actors {span[0]} to {span[-1]}"
    )


def loose(names: Sequence[str]) -> list[str]:
    """The top-level modules that are not where pip puts them."""
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in names if "." not in name}
    installed = {"site-packages", "dist-packages"}
    return [
        name for name, it in files.items() if it and name != HARNESS and not installed & set(Path(it).parts)
    ]


def expect_same_setup(worker: str, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    changes = setup_differences(ours, theirs)
    words = {it["key"]: f"{it['key']} is {it['b']} there and {it['a']} here" for it in changes}
    if decisive := [text for key, text in words.items() if may_change_bits(key)]:
        raise InputError(f"{worker} would give other bits than this machine: {'; '.join(decisive)}.")
    if words:
        log.warning("warning: %s has other packages: %s.", worker, "; ".join(words.values()))
