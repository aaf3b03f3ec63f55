"""pyproject.toml names this module as an entry point, and rlharness calls the hooks in it."""

import rlharness
from rlharness_example.corridor import Corridor, CorridorConfig
from rlharness_example.cross_entropy import CrossEntropy, CrossEntropyConfig


@rlharness.hookimpl
def rlharness_algorithms() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("cem", CrossEntropyConfig, CrossEntropy)]


@rlharness.hookimpl
def rlharness_environments() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("corridor", CorridorConfig, Corridor)]
