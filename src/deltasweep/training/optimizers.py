"""The update rules. Each turns the gradient g into the direction of w <- w - lr direction.

A member's weights, gradient and memory are each one flat row, so a rule is a few passes whatever the depth.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_BETA1, _EPSILON = 0.9, 1e-8


def descend(w: Tensor, direction: Tensor, lr: Tensor) -> None:
    w.addcmul_(lr, direction, value=-1)  # w <- w - lr direction


def with_decay(direction: Tensor, w: Tensor, decay: Tensor) -> Tensor:
    return torch.addcmul(direction, decay, w)  # direction + decay w, which is no part of J


def gradient_descent(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    return g


def with_momentum(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    (velocity,) = memory
    return torch.addcmul(g, momentum, velocity, out=velocity)  # v <- g + momentum v


def adam(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    mean, square, filled1, filled2 = memory
    mean.lerp_(g, 1 - _BETA1)
    square.lerp_(g.square_(), 1 - beta2)
    # Both averages start at 0. Dividing by the same average of a constant 1, which is 1 - beta^t, corrects that.
    one = torch.ones_like(filled1)
    filled1.lerp_(one, 1 - _BETA1)
    filled2.lerp_(one, 1 - beta2)
    # (mean / filled1) / (sqrt(square / filled2) + epsilon), written over g
    root = filled2.sqrt()
    torch.sqrt(square, out=g).add_(root, alpha=_EPSILON)
    return torch.div(mean, g, out=g).mul_(root / filled1)


class Optimizer(NamedTuple):
    direction: Callable[[Tensor, Sequence[Tensor], Tensor, float], Tensor]
    numbers_by_weight: int = 0  # what it remembers
    numbers_by_member: int = 0

    def empty_memory(self, w: Tensor) -> list[Tensor]:
        by_weight = [torch.zeros_like(w) for _ in range(self.numbers_by_weight)]
        by_member = [torch.zeros_like(w[..., :1]) for _ in range(self.numbers_by_member)]
        return by_weight + by_member


OPTIMIZERS = {"gd": Optimizer(gradient_descent), "momentum": Optimizer(with_momentum, 1), "adam": Optimizer(adam, 2, 2)}
