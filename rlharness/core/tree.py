"""Trees of tensors: a tensor, or a dict of trees."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

Tree: TypeAlias = Any
Batch: TypeAlias = dict[str, Tree]


def apply(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Call `function` on each leaf, together with the matching leaves of `others`."""
    if isinstance(tree, dict):
        return {key: apply(function, item, *[other[key] for other in others]) for key, item in tree.items()}
    return function(tree, *others)


def leaves(tree: Tree) -> list[Any]:
    if isinstance(tree, dict):
        return [leaf for item in tree.values() for leaf in leaves(item)]
    return [tree]


def named(tree: Tree, name: str = "") -> dict[str, Any]:
    """The leaves by dotted path, such as `obs.arm.angle`."""
    if not isinstance(tree, dict):
        return {name: tree}
    parts = (named(item, f"{name}.{key}" if name else key) for key, item in tree.items())
    return {path: leaf for part in parts for path, leaf in part.items()}


def paths(tree: Tree) -> list[tuple[str, ...]]:
    """The keys that lead to each leaf."""
    if not isinstance(tree, dict):
        return [()]
    return [(key, *path) for key, item in tree.items() for path in paths(item)]


def rebuild(like: Tree, values: Iterator[Any]) -> Tree:
    """A tree with the structure of `like`, whose leaves are taken from `values`."""
    if not isinstance(like, dict):
        return next(values)
    built = {}  # a plain loop, because this runs several times at each step of a Gymnasium environment
    for key, item in like.items():
        built[key] = next(values) if not isinstance(item, dict) else rebuild(item, values) if item else {}
    return built


def join(trees: Sequence[Tree], combine: Callable[[Any], Any] = torch.stack) -> Tree:
    """Combine the matching leaves of several trees, by default along a new first axis."""
    if isinstance(trees[0], dict):
        return {key: join([tree[key] for tree in trees], combine) for key in trees[0]}
    return combine(trees)


def concatenate(trees: Sequence[Tree]) -> Tree:
    """Along the first axis. A single tree is not copied."""
    return trees[0] if len(trees) == 1 else join(trees, torch.cat)


def unbind(tree: Tree) -> Iterator[Tree]:
    """One tree for each index of the first axis."""
    return cut(tree, Tensor.unbind)


def split(tree: Tree, size: int) -> Iterator[Tree]:
    """One tree for each `size` indices of the first axis."""
    if all(leaf.shape[0] <= size for leaf in leaves(tree)):
        return iter([tree])
    return cut(tree, lambda leaf: leaf.split(size))


def cut(tree: Tree, into_pieces: Callable[[Tensor], Sequence[Tensor]]) -> Iterator[Tree]:
    for pieces in zip(*map(into_pieces, leaves(tree)), strict=True):
        yield rebuild(tree, iter(pieces))


def where(rows: Tensor, chosen: Tree, other: Tree) -> Tree:
    """Take `chosen` in the rows where a mask over the leading axes is true, and `other` elsewhere."""
    return apply(lambda a, b: torch.where(rows[(..., *[None] * (b.ndim - rows.ndim))], a, b), chosen, other)


def first(tree: Tree) -> Tree:
    return apply(lambda leaf: leaf[0], tree)


def flatten(tree: Tree) -> Tree:
    """[time, batch, ...] as [time * batch, ...]."""
    return apply(lambda leaf: leaf.flatten(0, 1), tree)


def unflatten(tree: Tree, shape: Sequence[int]) -> Tree:
    """The first axis as several."""
    return apply(lambda leaf: torch.unflatten(leaf, 0, shape), tree)


def gather(tree: Tree, index: Tensor) -> Tree:
    """The rows at an index of any shape."""
    flat = index.flatten()
    rows = apply(lambda leaf: leaf.index_select(0, flat), tree)
    return rows if index.ndim == 1 else unflatten(rows, index.shape)
