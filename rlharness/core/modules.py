"""What an `nn.Module` keeps, and where."""

import copy
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Module = TypeVar("Module", bound=nn.Module)

MACHINERY = frozenset(vars(nn.Module()))
USUAL_TRAIN = nn.Module.train


def registered(root: nn.Module) -> dict[str, Tensor]:
    """Every parameter and buffer below `root` by its dotted name. A shared one appears once."""
    return dict(root.named_parameters()) | dict(root.named_buffers())


def attributes(module: nn.Module) -> dict[str, Any]:
    """The plain Python attributes that the module's own code has set."""
    return {name: value for name, value in vars(module).items() if name not in MACHINERY}


def set_mode(module: nn.Module, training: bool) -> None:
    """As `module.train(training)`, which takes ten times as long."""
    waiting = [module]
    while waiting:
        own = (each := waiting.pop()).__dict__
        if type(each).train is not USUAL_TRAIN or "train" in own or "training" not in own:
            each.train(training)
        else:
            own["training"] = training
            if children := own["_modules"]:
                waiting += [child for child in reversed(children.values()) if child is not None]


def dotted(*names: object) -> str:
    return ".".join(str(name) for name in names if name != "")


def constants(module: nn.Module, **tensors: Tensor) -> None:
    """Register tensors that follow from the config or the spaces, and so are no part of the weights."""
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor, persistent=False)


def copied(module: Module) -> Module:
    """`deepcopy` alone refuses a module that has kept a result of its last call, such as a distribution."""
    with Detaching():
        return copy.deepcopy(module)


class Detaching(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs or {})
