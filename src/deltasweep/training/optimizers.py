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


def decay(weights: Sequence[Tensor], lr: Tensor, weight_decay: Tensor) -> None:
    kept = 1 - lr * weight_decay
    for W in weights:
        W.mul_(kept)  # W <- W - lr weight_decay W, which is no part of J


def gradient_descent(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    return g


def with_momentum(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    (velocity,) = memory
    return torch.addcmul(g, momentum, velocity, out=velocity)  # v <- g + momentum v


def adam(g: Tensor, memory: Sequence[Tensor], momentum: Tensor, beta2: float) -> Tensor:
    mean, square, count1, count2 = memory
    _average_in(g, mean, count1, _BETA1)
    _average_in(g.square_(), square, count2, beta2)
    # mean / (sqrt(square) + epsilon), written over g
    torch.sqrt(square, out=g).add_(_EPSILON)
    return torch.div(mean, g, out=g)


def _average_in(value: Tensor, average: Tensor, count: Tensor, beta: float) -> None:
    """A running mean in which a value counts beta times as much with each step. It needs no correction for bias."""
    count.mul_(beta).add_(1)
    average.lerp_(value, count.reciprocal())  # average += (value - average) / count


class Optimizer(NamedTuple):
    direction: Callable[[Tensor, Sequence[Tensor], Tensor, float], Tensor]
    numbers_by_weight: int = 0  # what it remembers
    numbers_by_member: int = 0

    def empty_memory(self, w: Tensor) -> list[Tensor]:
        by_weight = [torch.zeros_like(w) for _ in range(self.numbers_by_weight)]
        by_member = [torch.zeros_like(w[..., :1]) for _ in range(self.numbers_by_member)]
        return by_weight + by_member


OPTIMIZERS = {"gd": Optimizer(gradient_descent), "momentum": Optimizer(with_momentum, 1), "adam": Optimizer(adam, 2, 2)}
