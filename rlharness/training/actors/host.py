"""A crew in a worker, where a deployment brings it messages."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlharness.config.schema import Config
from rlharness.core.backend import Backend
from rlharness.core.environment import Task
from rlharness.core.sources import SCRIPT
from rlharness.core.workers import for_the_parent
from rlharness.runs.manifest import describe_setup
from rlharness.training.actors.crew import Crew
from rlharness.training.actors.wire import pack, unpack
from rlharness.training.components import build_algorithm, build_backend


class Reply(NamedTuple):
    value: Any  # or the error
    build_seconds: float


class Host:
    """A message names a method of the host, or else of its crew, and holds the arguments."""

    def __init__(self, config: Config, numbers: range) -> None:
        self.config, self.numbers = config, numbers
        # A script may have registered its environment, which a new process would not know of.
        env_id = str(getattr(config.env.options, "id", ""))
        self.specs = {env_id: portable(gymnasium.registry[env_id])} if env_id in gymnasium.registry else {}
        self.thread: ThreadPoolExecutor | None = None

    def __call__(self, message: bytes) -> bytes:
        if self.config.backend.options.threads == 1:
            return self.answer(message)
        # After a fork, OpenMP waits for ever for the threads of the forking one. A new one gets its own.
        self.thread = self.thread or ThreadPoolExecutor(1)
        return self.thread.submit(self.answer, message).result()

    def answer(self, message: bytes) -> bytes:
        try:
            if not hasattr(self, "backend"):
                self.backend = build_backend(self.config)
            with self.backend.activated():
                before, (method, arguments) = self.backend.build_seconds, unpack(message)
                value = (getattr(self, method, None) or getattr(self.crew, method))(*arguments)
                return pack(Reply(value, self.backend.build_seconds - before))
        except Exception as error:
            return pack(Reply(for_the_parent(error), 0.0))

    def open(self) -> list[dict[str, Any]]:
        """Returns its code and platform."""
        for env_id, spec in self.specs.items():
            gymnasium.registry.setdefault(env_id, spec)
        self.crew = Crew(self.config, self.backend, self.numbers)
        return [setup_of(self.config, self.crew.posts[0].env.sources(), self.backend)]

    def hire(self, tasks: Sequence[Task]) -> None:
        device = self.backend.device
        self.crew.algorithms = [build_algorithm(self.config, task).to(device) for task in tasks]
        self.crew.mirror()


def portable(spec: EnvSpec) -> EnvSpec:
    """With its class, which a worker then gets whole from a script, or by importing the class's module."""
    named = spec.entry_point
    creator: Any = load_env_creator(named) if isinstance(named, str) else named
    return replace(spec, entry_point=creator)


def setup_of(config: Config, sources: dict[str, str], backend: Backend) -> dict[str, Any]:
    """What actors depend on. A script's classes reach a worker whole, so they cannot differ."""
    setup = describe_setup([choice.entry for choice in config.choices.values()], sources, backend)
    own = {name for name in setup["source"] if name.startswith(SCRIPT)}
    return setup | {
        "plugins": {},
        "source": {name: it for name, it in setup["source"].items() if name not in own},
    }
