"""Each activation g beside its slope g'(z), written in terms of a = g(z). Both work in place."""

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
