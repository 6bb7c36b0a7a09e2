"""Each row's cost beside its output delta d(L), the cost's derivative by the logits z.

Costs are computed from z, never from a rounded h, so they stay finite at z = 1000 or -1000.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

Outputs = Float[Tensor, "*#member output row"]
PerRow = Float[Tensor, "*#member row"]


def _summed(by_output: Outputs) -> PerRow:
    return by_output.squeeze(-2) if by_output.shape[-2] == 1 else by_output.sum(-2)


def sigmoid_cross_entropy(z: Outputs, y: Outputs) -> PerRow:
    # -y log h - (1 - y) log(1 - h) = log(1 + e^z) - y z. From z = 40 on, log(1 + e^z) is z to the last digit.
    return _summed(softplus(z, threshold=40).addcmul(y, z, value=-1))


def sigmoid_cross_entropy_delta(z: Outputs, y: Outputs) -> Outputs:
    return z.sigmoid() - y


def softmax_cross_entropy(z: Outputs, y: Outputs) -> PerRow:
    return -(y * z.log_softmax(-2)).sum(-2)


def softmax_cross_entropy_delta(z: Outputs, y: Outputs) -> Outputs:
    return z.softmax(-2) - y


def sigmoid_squared_error(z: Outputs, y: Outputs) -> PerRow:
    return (z.sigmoid() - y).square().sum(-2) / 2


def sigmoid_squared_error_delta(z: Outputs, y: Outputs) -> Outputs:
    h = z.sigmoid()
    return (h - y) * h * (1 - h)


def softmax_squared_error(z: Outputs, y: Outputs) -> PerRow:
    return (z.softmax(-2) - y).square().sum(-2) / 2


def softmax_squared_error_delta(z: Outputs, y: Outputs) -> Outputs:
    h = z.softmax(-2)
    return h * ((h - y) - ((h - y) * h).sum(-2, keepdim=True))  # every h depends on every z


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
    """Two classes use one sigmoid output; more use one output each."""
    return 1 if classes == 2 else classes


def cost_for(output: str, cost: str, classes: int) -> Cost:
    return COSTS["sigmoid" if classes == 2 else output, cost]


def targets(labels: Tensor, classes: int) -> Float[Tensor, "output row"]:
    """y: the label itself for two classes, else its one-hot column."""
    return torch.nn.functional.one_hot(labels, classes).T[-output_units(classes) :].float()


def probabilities(z: Outputs, output: str) -> Float[Tensor, "*#member label row"]:
    """One probability for each class. They sum to 1, so independent sigmoids are divided by their sum."""
    if z.shape[-2] == 1:
        return torch.cat([-z, z], dim=-2).sigmoid()
    return (z if output == "softmax" else logsigmoid(z)).softmax(-2)
