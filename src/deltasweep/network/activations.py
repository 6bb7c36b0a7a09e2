"""Each activation g beside its slope g'(z). A slope is given both z and a = g(z), and uses whichever is shorter."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import gelu, leaky_relu, silu


class Activation(NamedTuple):
    """A hidden layer's function g(z) and its derivative slope(z, a), each taken value by value."""

    g: Callable[[Tensor], Tensor]
    slope: Callable[..., Tensor]


# The first three need only a. So a may overwrite z, and the slope may overwrite a, which saves time and memory.


def sigmoid_slope(z: Tensor, a: Tensor) -> Tensor:
    return a.addcmul_(a, a, value=-1)  # a - a a = a (1 - a), in one pass


def tanh_slope(z: Tensor, a: Tensor) -> Tensor:
    return a.square_().neg_().add_(1)  # 1 - a a


def relu_slope(z: Tensor, a: Tensor) -> Tensor:
    return a.sign_()  # 1 where z > 0, else 0


def leaky_relu_slope(z: Tensor, a: Tensor) -> Tensor:
    return z.sign().clip_(min=0.01)  # 1 where z > 0, else 0.01


def silu_slope(z: Tensor, a: Tensor) -> Tensor:
    s = z.sigmoid()  # a = z s
    return s + a * (1 - s)


def gelu_slope(z: Tensor, a: Tensor) -> Tensor:
    density = torch.exp(-z * z / 2) / math.sqrt(2 * math.pi)  # a = z P(z), where P is the normal distribution
    return torch.special.ndtr(z) + z * density  # type: ignore[no-any-return]


def sin_slope(z: Tensor, a: Tensor) -> Tensor:
    return z.cos()


ACTIVATIONS = {
    "sigmoid": Activation(torch.sigmoid_, sigmoid_slope),
    "tanh": Activation(torch.tanh_, tanh_slope),
    "relu": Activation(torch.relu_, relu_slope),
    "leaky_relu": Activation(leaky_relu, leaky_relu_slope),
    "silu": Activation(silu, silu_slope),
    "gelu": Activation(gelu, gelu_slope),
    "sin": Activation(torch.sin, sin_slope),
}
