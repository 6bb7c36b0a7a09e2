"""Forward and backward. This is the only copy of the deltas: `Network` and the training loop both call it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from deltasweep.network.activations import Activation, Dropout
from deltasweep.network.products import Inputs, affine, outer_sum, transposed_times

PerMember = Float[Tensor, "member 1 1"]


class Layer(NamedTuple):
    W: Tensor  # member, unit, input
    b: Tensor  # member, unit, 1


def random_start(sizes: Sequence[int], random: np.random.Generator) -> list[Layer]:
    """One member with small random weights (Glorot's range), since equal weights would stay equal."""
    layers = []
    for inputs, units in pairwise(sizes):
        W = random.uniform(-1, 1, (1, units, inputs)) * np.sqrt(6 / (inputs + units))
        layers.append(Layer(torch.from_numpy(W).float(), torch.zeros(1, units, 1)))
    return layers


def forward(
    layers: Sequence[Layer],
    x: Inputs,
    activation: Activation,
    dropout: Sequence[Dropout] = (),
) -> tuple[list[Any], Float[Tensor, "member output row"]]:
    """Each layer's input a(l), which `backward` reads, and the output's logits z(L)."""
    a: list[Any] = [x]  # tensors, though x may be sparse
    for n, (W, b) in enumerate(layers[:-1]):
        a.append(activation.g(affine(W, a[-1], b)))  # a(l+1) = g(W(l) a(l) + b(l))
        if dropout:
            a[-1] = dropout[n].apply(a[-1])
    W, b = layers[-1]
    return a, affine(W, a[-1], b)


def backward(
    layers: Sequence[Layer],
    a: Sequence[Any],
    d: Float[Tensor, "member output row"],
    activation: Activation,
    dropout: Sequence[Dropout] = (),
) -> tuple[list[Layer], Float[Tensor, "member unit row"]]:
    """Each layer's gradient, and the first layer's delta. The output delta d comes divided by m.

    Each hidden layer's a is overwritten by its delta, so that a step needs no further large tensor.
    """
    gradients = []
    for n in reversed(range(len(layers))):
        dW = outer_sum(d, a[n])  # dJ/dW(l) = sum d(l+1) a(l)^T
        db = d.sum(-1, keepdim=True)  # dJ/db(l) = sum d(l+1)
        gradients.append(Layer(dW, db))
        if n > 0:
            slope = dropout[n - 1].slope(a[n], activation) if dropout else activation.slope(a[n])
            d = transposed_times(layers[n].W, d, slope)  # d(l) = (W(l)^T d(l+1)) * g'(z(l))
    return gradients[::-1], d


def penalty(layers: Sequence[Layer], lambda_over_m: PerMember) -> PerMember:
    """R = (lambda / 2m) sum W^2. Biases are never penalised."""
    squares = [W.square().sum((1, 2), keepdim=True) for W, _ in layers]
    return lambda_over_m / 2 * sum(squares[1:], squares[0])


def add_penalty_gradient(gradients: Sequence[Layer], layers: Sequence[Layer], lambda_over_m: PerMember) -> None:
    """dJ/dW += (lambda / m) W"""
    for gradient, layer in zip(gradients, layers, strict=True):
        gradient.W.addcmul_(lambda_over_m, layer.W)
