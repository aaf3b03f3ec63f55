"""An optimiser that can be compiled, which those of `torch.optim` cannot."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from rlharness.core.algorithm import Optimizer

BETAS = (0.9, 0.999)


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015) after clipping by global norm. Set a new rate with `lr.fill_`."""

    lr: Tensor
    mean: Tensor
    square: Tensor
    mean_weight: Tensor
    square_weight: Tensor

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, max_norm: float | None = None, eps: float = 1e-5
    ) -> None:
        super().__init__()
        self.trained = tuple(parameter for parameter in parameters if parameter.requires_grad)
        self.sizes = [parameter.numel() for parameter in self.trained]
        self.max_norm, self.eps = max_norm, eps
        self.register_buffer("lr", torch.tensor(float(lr)))
        self.register_buffer("mean", torch.zeros(sum(self.sizes)))
        self.register_buffer("square", torch.zeros(sum(self.sizes)))
        # 1 - beta ** steps, the bias corrections, kept as running averages of the constant 1.
        self.register_buffer("mean_weight", torch.zeros(()))
        self.register_buffer("square_weight", torch.zeros(()))

    def step(self, loss: Tensor) -> Tensor:
        """Descend on `loss`, and return the gradient's norm before clipping."""
        parts = torch.autograd.grad(loss, self.trained, materialize_grads=True)
        with torch.no_grad():
            grad = torch.cat([part.flatten() for part in parts])
            norm = grad.square().sum().sqrt()
            if self.max_norm is not None:
                grad.mul_((norm + 1e-6).reciprocal_().mul_(self.max_norm).clamp_(max=1))
            mean, square = (
                self.mean.lerp_(grad, 1 - BETAS[0]),
                self.square.lerp_(grad.square_(), 1 - BETAS[1]),
            )
            mean_weight = self.mean_weight.mul_(BETAS[0]).add_(1 - BETAS[0])
            square_weight = self.square_weight.mul_(BETAS[1]).add_(1 - BETAS[1])
            spread = (square / square_weight).sqrt_().add_(self.eps)
            change = torch.mul(mean, self.lr / mean_weight, out=grad).div_(spread)
            for parameter, part in zip(self.trained, change.split_with_sizes(self.sizes), strict=True):
                parameter.sub_(part.view_as(parameter))
        return norm
