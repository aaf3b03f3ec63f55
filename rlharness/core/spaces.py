"""How Gymnasium's spaces map to trees of tensors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from gymnasium import spaces

from rlharness.core import tree
from rlharness.core.errors import InputError, RunError
from rlharness.core.modules import dotted
from rlharness.core.tree import Tree

Space: TypeAlias = spaces.Space[Any]

LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Leaf(NamedTuple):
    path: tuple[Any, ...]
    space: Any
    dtype: np.dtype[Any]  # as a tensor
    shape: tuple[int, ...]


class Layout:
    """A space as a tree: a Dict keeps its keys, and a Tuple gets the keys "0", "1" and so on."""

    def __init__(self, space: Space, name: str = "obs") -> None:
        self.space, self.name = space, name
        self.leaves: list[Leaf] = []
        self.tree = self._visit(space, ())
        if len(tree.named(self.tree)) < len(self.leaves):
            raise InputError(f"two parts of {name} have the same dotted name. Rename a key in {space}.")

    def _visit(self, space: Space, path: tuple[Any, ...]) -> Tree:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            items = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
            return {str(key): self._visit(item, (*path, key)) for key, item in items}
        if not isinstance(space, LEAVES):
            raise InputError(
                f"{dotted(self.name, *path)} is a {type(space).__name__} space, which has no fixed tensor "
                "form. Drop or encode it with a Gymnasium wrapper."
            )
        if 0 in (shape := space.shape or ()):
            raise InputError(f"{dotted(self.name, *path)} has the shape {space.shape}, which holds nothing.")
        self.leaves.append(Leaf(path, space, tensor_dtype(space), shape))
        return space

    def arrays(self, member: Any, rows: tuple[int, ...] | None = ()) -> list[np.ndarray]:
        """Copies of the leaves of a member or a batch, since an environment may reuse its own arrays.

        With `rows` None, the first leaf shows which of the two it is.
        """
        arrays = []
        for leaf in self.leaves:
            arrays.append(array := self.array(member, leaf))
            if rows is None:
                rows = array.shape[: array.ndim > len(leaf.shape)]
            if array.shape != rows + leaf.shape:
                each = f" for each of {rows[0]} rows" if rows else ""
                raise self.fault(leaf, f"has shape {array.shape}, but its space says {leaf.shape}{each}")
        return arrays

    def expect_encodable(self, arrays: Sequence[np.ndarray]) -> None:
        """A network would answer a NaN, or a discrete value outside its space, as if nothing were wrong."""
        for array, leaf in zip(arrays, self.leaves, strict=True):
            if leaf.dtype.kind == "f" and not np.isfinite(array).all():
                raise self.fault(leaf, "is NaN or infinite")
            if not isinstance(leaf.space, spaces.Box):
                counts, starts = choices(leaf.space)
                index = array.reshape(-1, len(counts)) - starts
                if ((index < 0) | (index >= counts)).any():
                    raise self.fault(leaf, f"is outside {leaf.space}")

    def array(self, member: Any, leaf: Leaf) -> np.ndarray:
        try:
            for key in leaf.path:
                member = member[key]
            given = np.asarray(member)
            array = given.astype(leaf.dtype, order="C")
        except (LookupError, TypeError, ValueError) as error:
            raise self.fault(leaf, f"is missing, or is no array of numbers like {leaf.space}") from error
        if given.dtype != leaf.dtype and leaf.dtype.kind != "f" and (array != given).any():
            raise self.fault(leaf, f"has values that the {leaf.space.dtype} of its space cannot hold")
        return array

    def fault(self, leaf: Leaf, what: str) -> RunError:
        return RunError(f"{dotted(self.name, *leaf.path)} {what}.")

    def ordered(self, values: Tree) -> list[Any]:
        """The leaves of a tree in the order of the space, whatever the order of its own keys."""
        if not isinstance(self.tree, dict):
            return [values]
        return tree.leaves(tree.apply(lambda _, leaf: leaf, self.tree, values))

    def nest(self, leaves: Sequence[Any]) -> Any:
        """The leaves in the dicts and tuples that Gymnasium uses."""
        return nested(self.space, iter(leaves)) if isinstance(self.tree, dict) else leaves[0]

    def tensors(self, arrays: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Tree:
        return tree.rebuild(self.tree, (torch.from_numpy(array).to(device) for array in arrays))

    def zeros(self, rows: int, device: torch.device | str = "cpu") -> Tree:
        return self.tensors([np.zeros((rows, *it.shape), it.dtype) for it in self.leaves], device)


def nested(space: Space, leaves: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: nested(item, leaves) for key, item in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(nested(item, leaves) for item in space.spaces)
    return next(leaves)


def tensor_dtype(space: Space) -> np.dtype[Any]:
    """Floats become float32, and integers other than uint8 become int64."""
    dtype = np.dtype(space.dtype)
    if dtype in (np.uint8, np.bool_):
        return dtype
    return np.dtype(np.float32 if dtype.kind == "f" else np.int64)


def action_dtype(space: Space) -> torch.dtype:
    """Signed integers keep their width, since an environment may refuse a wider action."""
    if isinstance(space, spaces.Discrete):
        return torch.int64
    dtype = np.dtype(space.dtype)
    return torch.from_numpy(np.zeros(0, dtype if dtype.kind == "i" else tensor_dtype(space))).dtype


def in_dtype(actions: np.ndarray, space: Any) -> np.ndarray:
    """A copy in the space's dtype. Narrow float64 bounds may have no float32 between them."""
    copy = actions.astype(space.dtype)
    return copy.clip(space.low, space.high) if copy.dtype == np.float64 else copy


def choices(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """How many values each discrete part of a leaf has, and its lowest. A Box has no such parts."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return np.ravel(counts).astype(np.int64), np.ravel(space.start).astype(np.int64)
    bits = int(np.prod(space.shape or ())) if isinstance(space, spaces.MultiBinary) else 0
    return np.full(bits, 2), np.zeros(bits, np.int64)


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest values of a leaf, in its shape."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    counts, starts = (it.reshape(space.shape or ()) for it in choices(space))
    return starts, np.asarray(starts + counts - 1)


def plain_bound(bound: np.ndarray) -> list[Any]:
    """Flat, and one value if all are equal. JSON has no infinity, so that is text."""
    values = bound.ravel()[: 1 if (bound == bound.flat[0]).all() else None].tolist() if bound.size else []
    return [str(value) if abs(value) == np.inf else value for value in values]
