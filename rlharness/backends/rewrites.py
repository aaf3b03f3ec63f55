"""Faster forms of some float32 operators on a CPU, which a build uses in their place.

Each choice follows from shapes alone, never from timing, so that every build gives the same bits.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx, nn

aten = torch.ops.aten

TINY = 4096  # multiplications below which a library call costs more than the product
NARROW = 16
ROW = 256


def tanh(x: Tensor) -> Tensor:
    """A fitted ratio of polynomials, within 4e-7 of tanh."""
    x = x.clamp(-7.9, 7.9)
    z = x * x
    above = (((1.433303392e-08 * z + 2.129939135e-05) * z + 0.003537078977) * z + 0.1341585982) * z + 1
    below = (((8.171892178e-07 * z + 0.0003353773077) * z + 0.02603449271) * z + 0.4674918607) * z + 1
    return x * above / below


def product(left: Tensor, right: Tensor) -> Tensor:
    (rows, inner), columns = left.shape, right.shape[1]
    if rows * inner * columns <= TINY or (inner <= 2 and right.is_contiguous()):
        return (left[:, :, None] * right).sum(1)
    if columns < NARROW <= rows and not left.is_contiguous():  # the gradient of a first layer
        return (right.T @ left.T).T.contiguous()
    return left @ right


def affine(bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return product(left, right) + bias


def total(x: Tensor) -> Tensor:
    """In two stages, which is as exact as Inductor's cascade for a long sum, and several times as quick."""
    if x.numel() <= TINY:
        return x.sum()
    rows, rest = x.flatten().tensor_split([x.numel() // ROW * ROW])
    return rows.view(-1, ROW).sum(1).sum() + rest.sum()


def by_channel(image: Tensor) -> Tensor:
    """With channels last. A loop for each of a few channels fills its vectors, as one over them cannot."""
    is_narrow = image.ndim == 4 and image.shape[1] < 8 and image.is_cpu
    return torch.stack(image.unbind(1), -1).permute(0, 3, 1, 2) if is_narrow else image


FASTER: dict[Any, Callable[..., Tensor]] = {
    aten.tanh.default: tanh,
    aten.sum.default: total,
    aten.mm.default: product,
    aten.addmm.default: affine,
}
VIEWS = (aten.view.default, aten._unsafe_view.default)


class Replay(fx.Interpreter):
    """Runs a recorded graph with the faster forms."""

    def __init__(self, graph: fx.Graph) -> None:
        super().__init__(nn.Module(), garbage_collect_values=False, graph=graph)
        self.images: dict[Tensor, Tensor] = {}  # as a convolution got them, for its backward pass

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target in FASTER and not kwargs and args[0].dtype == torch.float32 and args[0].is_cpu:
            return FASTER[target](*args)
        if target in VIEWS:  # a build may lay out a convolution's result otherwise than the recording did
            return args[0].reshape(args[1])
        if target is aten.convolution.default:
            self.images[args[0]] = by_channel(args[0])
            args = self.images[args[0]], *args[1:]
        elif target is aten.convolution_backward.default:
            args = args[0], self.images.get(args[1], args[1]), *args[2:]
        elif target is aten.copy_.default:
            # Inductor drops a plain copy, and may then read the source after a later write to it.
            args = args[0], args[1] if args[1].is_complex() else args[1].maximum(args[1]), *args[2:]
        return super().call_function(target, args, kwargs)
