from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from rlharness.core.deployment import Deployment, Host, Needs
from rlharness.core.errors import InputError
from rlharness.core.workers import Workers


class Served(NamedTuple):
    answer: Host

    def close(self) -> None:
        """The run has closed what the host holds."""


class Processes(Deployment):
    """The actors run in forked processes on this machine."""

    workers: Workers | None = None

    def start(self, hosts: Mapping[str, Host], needs: Needs) -> None:
        if needs.has_gpu:
            raise InputError("a forked process cannot use a GPU. With one, use deploy=local or deploy=ray.")
        self.workers = Workers({name: partial(Served, host) for name, host in hosts.items()}, linger=0)

    def send(self, messages: Sequence[bytes]) -> None:
        assert self.workers
        self.workers.send("answer", [(message,) for message in messages])

    def receive(self) -> list[bytes]:
        assert self.workers
        return self.workers.answers()

    def stop(self) -> None:
        if self.workers:
            self.workers.close()
        self.workers = None
