"""Forward and backward. This is the only copy of the deltas: `Network` and the training loop both call it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from deltasweep.network.activations import Activation
from deltasweep.network.products import Inputs, affine, outer_sum, transposed_times

PerMember = Float[Tensor, "member 1 1"]


class Layer(NamedTuple):
    W: Tensor  # member, unit, input
    b: Tensor  # member, unit, 1


class Pass(NamedTuple):
    """What the forward pass keeps for the backward one."""

    a: list[Any]  # each layer's input: tensors, though the first may be sparse
    hidden: list[tuple[Tensor, Tensor]]  # each hidden layer's z and g(z)
    z: Tensor  # the logits z(L): member, output, row
    masks: Sequence[Tensor] = ()


def random_start(sizes: Sequence[int], random: np.random.Generator) -> list[Layer]:
    """One member with small random weights (Glorot's range), since equal weights would stay equal."""
    layers = []
    for inputs, units in pairwise(sizes):
        W = random.uniform(-1, 1, (1, units, inputs)) * np.sqrt(6 / (inputs + units))
        layers.append(Layer(torch.from_numpy(W).float(), torch.zeros(1, units, 1)))
    return layers


def forward(layers: Sequence[Layer], x: Inputs, activation: Activation, masks: Sequence[Tensor] = ()) -> Pass:
    """`masks` are dropout's, one for each hidden layer: 0 for a unit that is left out, else 1 / (1 - p)."""
    a: list[Any] = [x]
    hidden = []
    for n, (W, b) in enumerate(layers[:-1]):
        z = affine(W, a[n], b)  # z(l+1) = W(l) a(l) + b(l)
        g = activation.g(z)  # a(l+1) = g(z(l+1))
        a.append(g * masks[n] if masks else g)
        hidden.append((z, g))
    W, b = layers[-1]
    return Pass(a, hidden, affine(W, a[-1], b), masks)


def backward(
    layers: Sequence[Layer], kept: Pass, d: Float[Tensor, "member output row"], activation: Activation
) -> tuple[list[Layer], list[Tensor]]:
    """Each layer's gradient and delta, from the output delta d, which comes divided by m.

    The deltas may overwrite the hidden layers' a, so that a step needs no further large tensor.
    """
    gradients, deltas = [], []
    for n in reversed(range(len(layers))):
        dW = outer_sum(d, kept.a[n])  # dJ/dW(l) = sum d(l+1) a(l)^T
        db = d.sum(-1, keepdim=True)  # dJ/db(l) = sum d(l+1)
        gradients.append(Layer(dW, db))
        deltas.append(d)
        if n > 0:
            slope = activation.slope(*kept.hidden[n - 1])
            d = transposed_times(layers[n].W, d, slope)  # d(l) = (W(l)^T d(l+1)) * g'(z(l))
            if kept.masks:
                d *= kept.masks[n - 1]
    return gradients[::-1], deltas[::-1]


def penalty(layers: Sequence[Layer], lambda_over_m: PerMember) -> PerMember:
    """R = (lambda / 2m) sum W^2. Biases are never penalised."""
    squares = [W.square().sum((1, 2), keepdim=True) for W, _ in layers]
    return lambda_over_m / 2 * sum(squares[1:], squares[0])


def add_penalty_gradient(gradients: Sequence[Layer], layers: Sequence[Layer], lambda_over_m: PerMember) -> None:
    """dJ/dW += (lambda / m) W"""
    for gradient, layer in zip(gradients, layers, strict=True):
        gradient.W.addcmul_(lambda_over_m, layer.W)
