"""How Gymnasium's spaces map to trees of tensors."""

from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from rlharness.core.errors import InputError, RunError
from rlharness.core.modules import dotted
from rlharness.core.tree import Tree

Space: TypeAlias = spaces.Space[Any]

LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Layout:
    """A space as a tree: a Dict keeps its keys, and a Tuple gets the keys "0", "1" and so on."""

    def __init__(self, space: Space) -> None:
        self.leaves: list[tuple[tuple[Any, ...], Space, np.dtype[Any]]] = []
        self.tree = self._visit(space, ())

    def _visit(self, space: Space, path: tuple[Any, ...]) -> Tree:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            items = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
            return {str(key): self._visit(item, (*path, key)) for key, item in items}
        if not isinstance(space, LEAVES):
            raise InputError(
                f"{dotted('obs', *path)} is a {type(space).__name__} space, which has no fixed tensor form. "
                "Drop or encode it with a Gymnasium wrapper."
            )
        self.leaves.append((path, space, tensor_dtype(space)))
        return space

    def arrays(self, obs: Any) -> list[np.ndarray]:
        """Copies of the leaves of one observation, since an environment may reuse its own arrays."""
        arrays = []
        for path, space, dtype in self.leaves:
            value = obs
            for key in path:
                value = value[key]
            array = np.array(value, dtype)
            if array.shape != space.shape:
                raise RunError(
                    f"{dotted('obs', *path)} has shape {array.shape}, but its space says {space.shape}."
                )
            arrays.append(array)
        return arrays


def tensor_dtype(space: Space) -> np.dtype[Any]:
    """Floats become float32, and integers other than uint8 become int64."""
    dtype = np.dtype(space.dtype)
    if dtype in (np.uint8, np.bool_):
        return dtype
    return np.dtype(np.float32 if dtype.kind == "f" else np.int64)
