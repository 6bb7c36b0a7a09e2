"""Each row's cost beside its output delta d(L), the cost's derivative by the logits z.

Costs are computed from z, never from a rounded h, so they stay finite at z = 1000 or -1000.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import softplus

from deltasweep.portable.networks import LARGEST_Z

LastLayerValues = Float[Tensor, "*#member output row"]
ExposuresAndEvents = Float[Tensor, "*#member twice_output row"]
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


def exp_poisson(z: LastLayerValues, y: LastLayerValues) -> PerRow:
    # exp(z) - y z. Beyond LARGEST_Z, exp goes on as its tangent, so that one wild row cannot overflow the cost.
    capped = z.clip(max=LARGEST_Z)
    return _summed(capped.exp() * (1 + (z - capped)) - y * z)


def exp_poisson_delta(z: LastLayerValues, y: LastLayerValues) -> LastLayerValues:
    return z.clip(max=LARGEST_Z).exp() - y


def exp_hazard(z: LastLayerValues, e_and_y: ExposuresAndEvents) -> PerRow:
    e, y = e_and_y.chunk(2, -2)  # the time spent in each period, and 1 in the period of the event
    capped = z.clip(max=LARGEST_Z)
    return (e * capped.exp() * (1 + (z - capped)) - y * z).sum(-2)  # e exp(z) - y z, with the same tangent


def exp_hazard_delta(z: LastLayerValues, e_and_y: ExposuresAndEvents) -> LastLayerValues:
    e, y = e_and_y.chunk(2, -2)
    return e * z.clip(max=LARGEST_Z).exp() - y


class Cost(NamedTuple):
    """A row's cost, from the logits z and the targets y, and its derivative by z. The outputs lie along dim=-2."""

    per_row: Callable[..., Tensor]
    delta: Callable[..., Tensor]


COSTS = {  # by the output and the cost's name
    ("sigmoid", "cross_entropy"): Cost(sigmoid_cross_entropy, sigmoid_cross_entropy_delta),
    ("softmax", "cross_entropy"): Cost(softmax_cross_entropy, softmax_cross_entropy_delta),
    ("sigmoid", "squared_error"): Cost(sigmoid_squared_error, sigmoid_squared_error_delta),
    ("softmax", "squared_error"): Cost(softmax_squared_error, softmax_squared_error_delta),
    ("linear", "squared_error"): Cost(linear_squared_error, linear_squared_error_delta),
    ("linear", "huber"): Cost(linear_huber, linear_huber_delta),
    ("exp", "poisson"): Cost(exp_poisson, exp_poisson_delta),
    ("exp", "hazard"): Cost(exp_hazard, exp_hazard_delta),
}
