"""A user's network in the place of `Encoder`, tried out before a run depends on it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rlharness.blocks.encoder import Preprocessor
from rlharness.core import tree
from rlharness.core.errors import InputError, describe
from rlharness.core.modules import attributes
from rlharness.core.spaces import Layout, Space
from rlharness.core.tree import Tree


class OwnEncoder(nn.Module):
    def __init__(
        self, space: Space, normalize: bool, frames: int, make: Callable[[Space], nn.Module]
    ) -> None:
        """`make` gets the space of what the network will get."""
        super().__init__()
        self.preprocess = Preprocessor(space, normalize, frames)
        self.network = make(given := self.preprocess.space)
        expect_whole(self.network)
        self.size = trial(self.network.eval(), given)
        self.network.train()

    def forward(self, obs: Tree) -> Tensor:
        return self.network(tree.rebuild(self.preprocess.layout.tree, iter(self.preprocess(obs))))


def expect_whole(network: nn.Module) -> None:
    name = type(network).__name__
    if not isinstance(network, nn.Module):
        raise InputError(f"the network must be a torch.nn.Module, not a {name}.")
    if type(network).forward is nn.Module.forward:
        raise InputError(f"{name} must define forward.")
    expect_registered(network)


def expect_registered(network: nn.Module) -> None:
    name, known = type(network).__name__, set(network.modules())
    for key, value in [pair for module in network.modules() for pair in attributes(module).items()]:
        items = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        )
        if any(isinstance(item, nn.Module) and item not in known for item in items):
            raise InputError(
                f"the layers in {key} of {name} would not be trained. Use nn.ModuleList or ModuleDict."
            )


def trial(network: nn.Module, space: Space) -> int:
    """Returns the number of features."""
    name, generator = type(network).__name__, torch.Generator().manual_seed(0)
    batch = tree.apply(lambda leaf: leaf.uniform_(generator=generator), Layout(space).zeros(3))

    def features(start: int, end: int) -> Tensor:
        try:
            with torch.no_grad():
                result = network(tree.apply(lambda leaf: leaf[start:end].clone(), batch))
        except Exception as error:
            raise InputError(
                f"{name} fails on a batch of {end - start} from {space}. {describe(error)}"
            ) from error
        if not (isinstance(result, Tensor) and result.ndim == 2 and len(result) == end - start):
            got = (
                f"shape {list(result.shape)}" if isinstance(result, Tensor) else f"a {type(result).__name__}"
            )
            raise InputError(
                f"{name} must return [batch, features], but gave {got} for a batch of {end - start}."
            )
        return result.nan_to_num()  # these values may lie outside of what the network will ever get

    together, alone = features(0, 3), features(2, 3)
    if not torch.allclose(together[2:], alone, rtol=1e-3, atol=1e-3 * float(alone.abs().max())):
        raise InputError(
            f"in eval mode, {name} gives a row other features alone than in a batch. Does it mix rows, as "
            "nn.LSTM does, or draw random numbers?"
        )
    return together.shape[1]
