"""Built-in replay buffers."""

from rlharness.buffers.prioritised import Prioritised, PrioritisedConfig
from rlharness.buffers.reservoir import Reservoir
from rlharness.buffers.uniform import Uniform

__all__ = ["Prioritised", "PrioritisedConfig", "Reservoir", "Uniform"]
