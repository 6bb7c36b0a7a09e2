"""What a hidden layer does to its z. Each activation g stands beside its slope g'(z), and dropout beside its own.

The slopes are written in terms of a = g(z), and they work in place, as g does.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


def sigmoid_slope(a: Tensor) -> Tensor:
    return a.addcmul_(a, a, value=-1)  # a - a a = a (1 - a), in one pass


def tanh_slope(a: Tensor) -> Tensor:
    return a.square_().neg_().add_(1)  # 1 - a a


def relu_slope(a: Tensor) -> Tensor:
    return a.sign_()  # 1 where z > 0, else 0


class Activation(NamedTuple):
    g: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]


ACTIVATIONS = {
    "sigmoid": Activation(torch.sigmoid_, sigmoid_slope),
    "tanh": Activation(torch.tanh_, tanh_slope),
    "relu": Activation(torch.relu_, relu_slope),
}


class Dropout(NamedTuple):
    """One hidden layer's dropout in one step of training. Reported costs, and predictions, use no mask."""

    mask: Tensor  # member, unit, row: 0 for a unit that is dropped, else 1 / (1 - p)
    kept: Tensor  # member, 1, 1: 1 - p

    def apply(self, a: Tensor) -> Tensor:
        return a * self.mask

    def slope(self, a: Tensor, activation: Activation) -> Tensor:
        """The derivative of g(z) * mask by z, written over a = g(z) * mask."""
        g = a.mul_(self.kept)  # g(z) again, wherever the mask is not 0
        return activation.slope(g).mul_(self.mask)
