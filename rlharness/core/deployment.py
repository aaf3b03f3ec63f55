"""The deployment contract: where actors run. It only carries bytes, so it cannot change a run's bits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rlharness.core.options import option

Host = Callable[[bytes], bytes]
"""Some of a run's actors. It answers each message, and needs no preparing. It can be cloudpickled."""


@dataclass(frozen=True)
class DeploymentConfig:
    workers: int | None = option(
        None, at_least=1, help="Processes that share the actors out. null: one for each actor."
    )


class Needs(NamedTuple):
    """What each worker of a run needs."""

    threads: int
    has_gpu: bool
    modules: Sequence[str]  # the user's own, which are in no installed package


class Deployment:
    """This base class calls its hosts one after another, in this process."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.hosts: list[Host] = []

    @staticmethod
    def worker_count(config: Any, actors: int) -> int:
        """With 0, the actors run in the learner's process."""
        return min(config.workers or actors, actors)

    @staticmethod
    def destination(config: Any) -> str | None:
        """The other machine that it contacts, if any. A stored config is never enough to contact one."""
        return None

    def start(self, hosts: Mapping[str, Host], needs: Needs) -> None:
        """Give each host a worker. The keys name them in messages. It may be called again after `stop`."""
        self.hosts = list(hosts.values())

    def send(self, messages: Sequence[bytes]) -> None:
        """Hand each host its message. The learner goes on as soon as this returns."""
        self.answers = [host(message) for host, message in zip(self.hosts, messages, strict=True)]

    def receive(self) -> list[bytes]:
        """Their answers, in order. Raises RunError, with its name, if a worker has died."""
        return self.answers

    def stop(self) -> None:
        """End the workers, if there are any."""
        self.hosts = []

    def close(self) -> None:
        """Release all else too."""
        self.stop()
