"""Each row's cost beside its output delta d(L), the cost's derivative by the logits z.

Costs are computed from z, never from a rounded h, so they stay finite at z = 1000 or -1000.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

LastLayerValues = Float[Tensor, "*#member output row"]
PerRow = Float[Tensor, "*#member row"]


def _summed(by_output: LastLayerValues) -> PerRow:
    return by_output.squeeze(-2) if by_output.shape[-2] == 1 else by_output.sum(-2)


def sigmoid_cross_entropy(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    # -y log h - (1 - y) log(1 - h) = log(1 + e^z) - y z. From z = 40 on, log(1 + e^z) is z to the last digit.
    return _summed(softplus(z, threshold=40).addcmul(y, z, value=-1))


def sigmoid_cross_entropy_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    return z.sigmoid() - y


def softmax_cross_entropy(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    return -(y * z.log_softmax(-2)).sum(-2)


def softmax_cross_entropy_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    return z.softmax(-2) - y


def sigmoid_squared_error(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    return (z.sigmoid() - y).square().sum(-2) / 2


def sigmoid_squared_error_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    h = z.sigmoid()
    return (h - y) * h * (1 - h)


def softmax_squared_error(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    return (z.softmax(-2) - y).square().sum(-2) / 2


def softmax_squared_error_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    h = z.softmax(-2)
    return h * ((h - y) - ((h - y) * h).sum(-2, keepdim=True))  # every h depends on every z


def linear_squared_error(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    return _summed((z - y).square() / 2)  # a linear output is h = z


def linear_squared_error_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    return z - y


def linear_huber(z: LastLayerValues, y: LastLayerValues, c: float = 1.0) -> PerRow:
    miss = (z - y).abs()
    return _summed(torch.where(miss <= c, miss.square() / 2, c * (miss - c / 2)))


def linear_huber_delta(z: LastLayerValues, y: LastLayerValues, c: float = 1.0) -> LastLayerValues:
    return (z - y).clip(-c, c)


class Cost(NamedTuple):
    per_row: Callable[[Tensor, Tensor], Tensor]
    delta: Callable[[Tensor, Tensor], Tensor]


COSTS = {
    ("sigmoid", "cross_entropy"): Cost(sigmoid_cross_entropy, sigmoid_cross_entropy_delta),
    ("softmax", "cross_entropy"): Cost(softmax_cross_entropy, softmax_cross_entropy_delta),
    ("sigmoid", "squared_error"): Cost(sigmoid_squared_error, sigmoid_squared_error_delta),
    ("softmax", "squared_error"): Cost(softmax_squared_error, softmax_squared_error_delta),
}


def output_units(classes: int) -> int:
    """Two classes use one output, as does a number, which has no classes. More classes use one output each."""
    return classes if classes > 2 else 1


def output_for(output: str, classes: int) -> str:
    """`model.output` matters from three classes on."""
    if classes == 0:
        return "linear"
    return "sigmoid" if classes == 2 else output


def cost_for(output: str, cost: str | None, classes: int, huber_c: float = 1.0) -> Cost:
    if classes == 0 and cost == "huber":
        return Cost(partial(linear_huber, c=huber_c), partial(linear_huber_delta, c=huber_c))
    if classes == 0:
        return Cost(linear_squared_error, linear_squared_error_delta)
    return COSTS[output_for(output, classes), cost or "cross_entropy"]


def targets(labels: Tensor, classes: int) -> Float[Tensor, "output row"]:
    """y: the label itself for two classes, else its one-hot column."""
    return torch.nn.functional.one_hot(labels, classes).T[-output_units(classes) :].float()


def probabilities(z: LastLayerValues, output: str) -> Float[Tensor, "*#member label row"]:
    """One probability for each class. They sum to 1, so independent sigmoids are divided by their sum."""
    if z.shape[-2] == 1:
        return torch.cat([-z, z], dim=-2).sigmoid()
    return (z if output == "softmax" else logsigmoid(z)).softmax(-2)


def ensemble_logits(z: Float[Tensor, "*#member ensemble output row"], output: str) -> LastLayerValues:
    """The z whose h is the mean h of an ensemble, so that the cost of that mean stays finite too."""
    if z.shape[-3] == 1:
        return z.squeeze(-3)
    if output == "linear":
        return z.mean(-3)
    if output == "softmax":
        return z.log_softmax(-2).logsumexp(-3)  # log sum h
    return logsigmoid(z).logsumexp(-3) - logsigmoid(-z).logsumexp(-3)  # log sum h - log sum (1 - h)
