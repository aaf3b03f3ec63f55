"""Runs model files, in this process or behind HTTP. It imports neither torch, Hydra nor Gymnasium."""

from rlharness.core.errors import InputError
from rlharness.serving.policy import Policy

__all__ = ["InputError", "Policy"]
