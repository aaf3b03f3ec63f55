"""An agent's weights by name, and moving them between files and live modules."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import DamagedError, InputError, suggest
from rlharness.core.modules import registered
from rlharness.runs import checkpoints, state
from rlharness.runs.folder import RunFolder


class Weights(NamedTuple):
    """An algorithm's tensors, those of its agent among them. `source` is for messages."""

    tensors: dict[str, Tensor]
    source: str

    @classmethod
    def read(cls, path: Path) -> "Weights":
        """From a run folder's last checkpoint, from a checkpoint, or from what `write` wrote."""
        file = path = path.expanduser()
        if path.is_dir():
            folder = RunFolder.open(path)
            file = folder.checkpoint(folder.last_saved())
        elif not path.is_file():
            raise InputError(f"{path} does not exist.")
        try:
            saved = state.below(checkpoints.load(file, torch.device("cpu")), "algorithm")
        except DamagedError as error:
            raise InputError(
                f"{error} Weights come from a run folder, a checkpoint or agent.save."
            ) from error
        return cls({name: value for name, value in saved.items() if isinstance(value, Tensor)}, str(path))

    def write(self, path: Path) -> None:
        checkpoints.save({f"algorithm.{name}": tensor for name, tensor in self.tensors.items()}, path)


def weights_of(agent: nn.Module, part: str | None = None) -> dict[str, Tensor]:
    """The live parameters and statistics. What follows from the spaces, such as bounds, is left out."""
    if part is not None and part not in dict(agent.named_modules()).keys() - {""}:
        raise InputError(f"the agent has no part {part}. {suggest(part, dict(agent.named_children()))}")
    stored = agent.state_dict().keys()
    return within({name: it for name, it in registered(agent).items() if name in stored}, part)


def within(tensors: Mapping[str, Any], part: str | None) -> dict[str, Any]:
    return {name: it for name, it in tensors.items() if part is None or name.startswith(f"{part}.")}


def assign(agent: nn.Module, given: Mapping[str, Any], part: str | None, source: str) -> None:
    """Copy in all the weights of the agent or of a part. On a mismatch nothing is changed."""
    live = weights_of(agent, part)
    values = {name: torch.as_tensor(it) for name, it in within(given, part).items()}
    for name, tensor in live.items():
        if name in values and values[name].shape != tensor.shape:
            saved, built = list(values[name].shape), list(tensor.shape)
            raise InputError(f"{name} has shape {saved} in {source}, but {built} in the agent.")
    if missing := live.keys() - values.keys():
        raise InputError(f"{source} has no {min(missing)}, of shape {list(live[min(missing)].shape)}.")
    if unknown := values.keys() - state.capture(agent).keys():
        raise InputError(f"{source} has {min(unknown)}, which the agent does not.")
    for name, tensor in live.items():
        tensor.detach().copy_(values[name])


def start_from(algorithm: Algorithm, weights: Weights) -> None:
    """The agent must fit. Critics come along if they all fit too, and the optimiser starts afresh."""
    assign(algorithm.agent, state.below(weights.tensors, "agent"), None, weights.source)
    rest = {name: it for name, it in algorithm.named_parameters() if not name.startswith("agent.")}
    if all(name in weights.tensors and weights.tensors[name].shape == rest[name].shape for name in rest):
        for name, parameter in rest.items():
            parameter.detach().copy_(weights.tensors[name])
