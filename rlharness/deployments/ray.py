import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from rlharness.core.deployment import Deployment, DeploymentConfig, Host, Needs
from rlharness.core.errors import InputError, RunError, describe
from rlharness.core.options import option
from rlharness.core.settings import VARIABLES
from rlharness.deployments.ray_connection import connected

INLINE = 100_000  # bytes, up to which Ray sends an argument along with the call
GPU_SHARE = 0.01  # any share makes Ray place a worker beside a GPU, and show it that one


@dataclass(frozen=True)
class RayConfig(DeploymentConfig):
    address: str | None = option(None, help="A cluster's HOST:PORT, or auto. null: a private instance.")
    timeout: float = option(120, above=0, help="Seconds in which Ray must have started all the workers.")


def worker_class() -> type:
    """Made here, so that it reaches a worker whole, and can say there that rlharness is missing."""

    class Worker:
        def adopt(self, paths: list[str], variables: dict[str, str], host: bytes) -> None:
            import pickle

            os.environ.update(variables)
            sys.path += [path for path in paths if path not in sys.path]
            self.host = pickle.loads(host)

        def answer(self, message: bytes) -> Any:
            return self.host(message)

    return Worker


class Ray(Deployment):
    """The actors run wherever Ray places them: in a private instance on this machine, or in a cluster."""

    def __init__(self, config: RayConfig) -> None:
        super().__init__(config)
        self.connection = ExitStack()
        self.ray: Any = None
        self.workers: dict[str, Any] = {}
        self.pending: list[Any] = []

    @staticmethod
    def destination(config: RayConfig) -> str | None:
        return config.address

    def start(self, hosts: Mapping[str, Host], needs: Needs) -> None:
        config, files = self.config, [Path(sys.modules[name].__file__ or "") for name in needs.modules]
        shipped = [str(it.parent if it.name == "__init__.py" else it) for it in files]
        self.ray = ray = self.ray or self.connection.enter_context(
            connected(config.address, config.timeout, len(hosts) * needs.threads, shipped)
        )
        asked = {"num_cpus": needs.threads, "num_gpus": GPU_SHARE * needs.has_gpu}
        remote = ray.remote(**asked, scheduling_strategy="SPREAD")(worker_class())
        self.workers = {name: remote.remote() for name in hosts}
        # On this machine, a worker imports from where the learner does, and has its home and its cache.
        paths = [] if config.address else [str(Path(path).absolute()) for path in sys.path]
        names = VARIABLES if config.address else (*VARIABLES, "HOME")
        variables = {name: os.environ[name] for name in names if name in os.environ}
        self.pending = [
            self.workers[name].adopt.remote(paths, variables, pickled(host)) for name, host in hosts.items()
        ]
        _, late = ray.wait(self.pending, num_returns=len(hosts), timeout=config.timeout)
        if late:
            raise InputError(
                f"Ray started only {len(hosts) - len(late)} of {len(hosts)} workers in {config.timeout:g} s. "
                f"Each needs {needs.threads} CPU{' and a GPU' * needs.has_gpu}. Lower deploy.workers, "
                "or raise deploy.timeout."
            )
        try:
            self.receive()
        except RunError as error:
            raise InputError(f"{error} Each node needs the packages of this machine.") from error

    def send(self, messages: Sequence[bytes]) -> None:
        # Ray brings a stored message to each node once, but storing a small one costs more than it saves.
        is_shared = len(messages) > 1 and messages[0] is messages[-1] and len(messages[0]) > INLINE
        sent = [self.ray.put(messages[0])] * len(messages) if is_shared else messages
        self.pending = [it.answer.remote(own) for it, own in zip(self.workers.values(), sent, strict=True)]

    def receive(self) -> list[bytes]:
        answers = []
        for name, pending in zip(self.workers, self.pending, strict=True):
            try:
                answers.append(self.ray.get(pending))
            except self.ray.exceptions.RayTaskError as error:
                raise RunError(f"{name} failed. {describe(error.cause)}.") from error
            except self.ray.exceptions.RayError as error:
                raise RunError(f"{name} died, or its node was lost ({type(error).__name__}).") from error
        return answers

    def stop(self) -> None:
        while self.workers:
            self.ray.kill(self.workers.popitem()[1])

    def close(self) -> None:
        with self.connection:
            self.stop()


def pickled(host: Host) -> bytes:
    try:
        return cloudpickle.dumps(host)
    except Exception as error:
        raise InputError(
            f"deploy=ray cannot send the run's classes to a worker. {describe(error)}"
        ) from error
