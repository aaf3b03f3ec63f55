"""An agent's weights by name, and moving them between files and live modules."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import DamagedError, InputError, suggest
from rlharness.runs import checkpoints, state
from rlharness.runs.folder import RunFolder


class Weights(NamedTuple):
    """An algorithm's tensors and extra state, those of its agent among them. `source` is for messages."""

    tensors: dict[str, Any]
    source: str

    @classmethod
    def of(cls, algorithm: Algorithm) -> "Weights":
        """A copy of all that `start_from` takes."""
        agent = {f"agent.{name}": value for name, value in weights_of(algorithm.agent).items()}
        return cls(copy.deepcopy(dict(algorithm.named_parameters()) | agent), "the run")

    @classmethod
    def read(cls, path: Path) -> list["Weights"]:
        """Of each policy: from a run folder's last checkpoint, from a checkpoint, or from `write`."""
        file = path = path.expanduser()
        if path.is_dir():
            folder = RunFolder.open(path)
            file = folder.checkpoint(folder.last_saved())
        elif not path.is_file():
            raise InputError(f"{path} does not exist.")
        try:
            saved = checkpoints.load_algorithms(file)
        except DamagedError as error:
            kinds = "a whole checkpoint nor a file from agent.save"
            raise InputError(f"{file} is neither {kinds}. {error.__cause__ or error}") from error
        return [
            cls({name: it for name, it in each.items() if is_weight(name, it)}, str(path)) for each in saved
        ]

    @staticmethod
    def write(each: Sequence["Weights"], path: Path) -> None:
        checkpoints.save_algorithms([weights.tensors for weights in each], path)


def is_weight(name: str, value: Any) -> bool:
    return (isinstance(value, Tensor) or is_extra(name)) and not name.endswith(state.GRAD)


def is_extra(name: str) -> bool:
    return name.endswith(state.EXTRA)


def weights_of(agent: nn.Module, part: str | None = None) -> dict[str, Any]:
    """The live parameters, statistics and extra state. What follows from the spaces is left out."""
    if part is not None and part not in dict(agent.named_modules()).keys() - {""}:
        raise InputError(f"the agent has no part {part}. {suggest(part, dict(agent.named_children()))}")
    stored = agent.state_dict().keys()
    return within(
        {name: it for name, it in state.capture(agent).items() if name in stored or is_extra(name)}, part
    )


def within(tensors: Mapping[str, Any], part: str | None) -> dict[str, Any]:
    return {name: it for name, it in tensors.items() if part is None or name.startswith(f"{part}.")}


def assign(agent: nn.Module, given: Mapping[str, Any], part: str | None, source: str) -> None:
    """Copy in all the weights of the agent or of a part. On a mismatch nothing is changed."""
    live, given = weights_of(agent, part), within(given, part)
    tensors = {name: torch.as_tensor(given[name]) for name in live if name in given and not is_extra(name)}
    for name, tensor in tensors.items():
        if tensor.shape != live[name].shape:
            saved, built = list(tensor.shape), list(live[name].shape)
            raise InputError(f"{name} has shape {saved} in {source}, but {built} in the agent.")
        if tensor.isnan().any():
            raise InputError(f"{name} holds a NaN in {source}.")
    if missing := live.keys() - given.keys():
        parts = {name.partition(".")[0] for name in given}
        hint = f" It holds only the part {min(parts)!r}." if len(parts) == 1 and part is None else ""
        raise InputError(f"{source} has no {min(missing)}, which the agent needs.{hint}")
    if unknown := given.keys() - state.capture(agent).keys():
        raise InputError(f"{source} has {min(unknown)}, which the agent does not.")
    for name, tensor in tensors.items():
        live[name].detach().copy_(tensor)
    for name in filter(is_extra, live):
        agent.get_submodule(name.rpartition(".")[0]).set_extra_state(copy.deepcopy(given[name]))


def start_from(algorithm: Algorithm, weights: Weights) -> None:
    """The agent must fit. Critics come along if they all fit too, and the optimiser starts afresh."""
    assign(algorithm.agent, state.below(weights.tensors, "agent"), None, weights.source)
    algorithm.agent_replaced()
    rest = {name: it for name, it in algorithm.named_parameters() if not name.startswith("agent.")}
    if all(name in weights.tensors and weights.tensors[name].shape == rest[name].shape for name in rest):
        for name, parameter in rest.items():
            parameter.detach().copy_(weights.tensors[name])
