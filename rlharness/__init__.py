"""A plugin-based reproducibility harness for reinforcement learning."""

import os
from importlib import import_module
from importlib.util import find_spec

__version__ = "0.1.0"

# ONNX Runtime reads this when it is imported, and sends telemetry without it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Not from `typing`: until `python -m` reaches __main__, a new import could come from the working directory.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rlharness.api import *  # noqa: F403


def __getattr__(name: str) -> object:
    """Load the public names on first use, so that importing the package does not import torch."""
    # `from rlharness import some_module` asks here first, and must get its answer without a cycle.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"rlharness.{name}")):
        api = import_module("rlharness.api")
        if name in (*api.__all__, "__all__"):
            return getattr(api, name)
    raise AttributeError(f"module 'rlharness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*import_module("rlharness.api").__all__, "__version__"]
