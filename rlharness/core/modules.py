"""The two places where an `nn.Module` keeps things."""

from typing import Any

from torch import Tensor, nn

MACHINERY = frozenset(vars(nn.Module()))


def registered(root: nn.Module) -> dict[str, Tensor]:
    """Every parameter and buffer below `root` by its dotted name. A shared one appears once."""
    return dict(root.named_parameters()) | dict(root.named_buffers())


def attributes(module: nn.Module) -> dict[str, Any]:
    """The plain Python attributes that the module's own code has set."""
    return {name: value for name, value in vars(module).items() if name not in MACHINERY}


def dotted(*names: object) -> str:
    return ".".join(str(name) for name in names if name != "")


def constants(module: nn.Module, **tensors: Tensor) -> None:
    """Register tensors that follow from the config or the spaces, and so are no part of the weights."""
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor, persistent=False)
