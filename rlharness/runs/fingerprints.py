"""Digests of what a run has seen and learned, in parts, so that a difference can be traced."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from rlharness.core import tree
from rlharness.core.algorithm import Optimizer
from rlharness.core.modules import registered
from rlharness.core.tree import Batch
from rlharness.runs.record import COLLECTED, PARTS
from rlharness.runs.state import torch_optimizers


def digest(start: str, values: Iterable[Tensor | np.ndarray]) -> str:
    hasher = hashlib.sha256(start.encode())
    for value in values:
        hasher.update(np.ascontiguousarray(array(value) if isinstance(value, Tensor) else value).data)
    return hasher.hexdigest()


def array(tensor: Tensor) -> np.ndarray:
    exact = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bfloat16
    return (exact.to_dense() if exact.is_sparse else exact).numpy(force=True)


def combine(parts: Mapping[str, str]) -> str:
    """The one fingerprint that stands for all the parts."""
    return digest(" ".join(parts[name] for name in PARTS), [])[:32]


class Fingerprinter(nn.Module):
    """Each rollout is chained onto the digests of those before, so how often they are read has no effect."""

    def __init__(self) -> None:
        super().__init__()
        self.chains = dict.fromkeys(COLLECTED, "")

    def add(self, rollout: Batch) -> None:
        """Takes NumPy arrays."""
        terminated, truncated = rollout["terminated"], rollout["truncated"]
        last_obs = [leaf[terminated | truncated] for leaf in tree.leaves(rollout["next_obs"])]
        seen = {
            "observations": [*tree.leaves(rollout["obs"]), *last_obs],
            "rewards": [rollout["reward"], terminated, truncated],
            "actions": tree.leaves(rollout["env_action"]),
        }
        for name, chain in self.chains.items():
            self.chains[name] = digest(chain, seen[name])[:32]

    def parts(self, algorithm: nn.Module) -> dict[str, str]:
        ours = [module for module in algorithm.modules() if isinstance(module, Optimizer)]
        optimizer = [buffer for module in ours for buffer in module.buffers()]
        for item in torch_optimizers(algorithm).values():
            optimizer += [
                leaf for leaf in tree.leaves(item.state_dict()["state"]) if isinstance(leaf, Tensor)
            ]
        taken = set(map(id, optimizer))
        weights = [tensor for tensor in registered(algorithm).values() if id(tensor) not in taken]
        return self.chains | {"weights": digest("", weights)[:32], "optimizer": digest("", optimizer)[:32]}
