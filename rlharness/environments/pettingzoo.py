"""PettingZoo parallel environments by the name of their module."""

import copy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from rlharness.core.errors import InputError, describe
from rlharness.core.imports import users_module
from rlharness.core.options import option
from rlharness.core.sources import source_digests
from rlharness.core.streams import Streams
from rlharness.environments.game import Game, GameConfig

EXTRA = ("pettingzoo", "mpe2")


@dataclass(frozen=True)
class PettingZooConfig(GameConfig):
    id: str | None = option(None, help="A module that has parallel_env, such as mpe2.simple_spread_v4.")


class PettingZoo(Game):
    """Any PettingZoo parallel environment, chosen by env.id."""

    def __init__(self, config: PettingZooConfig, streams: Streams) -> None:
        if not config.id:
            raise InputError("env=pettingzoo needs env.id, as in env.id=mpe2.simple_spread_v4.")
        super().__init__(config, streams, config.id)

    def make(self) -> Any:
        name, kwargs = self.config.id, self.config.kwargs
        try:
            module = users_module(name)
        except Exception as error:
            package = name.partition(".")[0]
            is_lost = package in EXTRA and not (find_spec(package) and find_spec("pettingzoo"))
            why = 'it needs pip install "rlharness[pettingzoo]"' if is_lost else describe(error)
            raise InputError(f"env.id={name} could not be loaded: {why}") from error
        if not hasattr(module, "parallel_env"):
            raise InputError(f"env.id={name} has no parallel_env. Only parallel environments are supported.")
        try:
            return module.parallel_env(**copy.deepcopy(kwargs))
        except Exception as error:
            given = f" with env.kwargs={kwargs}" if kwargs else ""
            raise InputError(f"env.id={name} could not be made{given}. {describe(error)}") from error

    def sources(self) -> dict[str, str]:
        return source_digests([self.config.id]) | super().sources()
