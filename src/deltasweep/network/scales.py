"""A learnt scale s for each input, beside its derivative.

W (s * x) = (W * s) x, so the scales go onto the first layer's weights: the rows stay shared between members, and
a trained network is plain W and b.
"""

from jaxtyping import Float
from torch import Tensor

from deltasweep.network.deltas import PerMember
from deltasweep.network.products import Weights

Scales = Float[Tensor, "member 1 input"]


def scaled(W: Weights, s: Scales) -> Weights:
    """V = W * s, which the first layer uses in place of W."""
    return W * s


def backward(W: Weights, s: Scales, dV: Weights) -> tuple[Weights, Scales]:
    """dJ/dW and dJ/ds, from dJ/dV, which is overwritten."""
    ds = (dV * W).sum(1, keepdim=True)  # an input reaches the cost through every unit
    dW = dV.mul_(s)
    return dW, ds


def penalty(s: Scales, l1: PerMember) -> PerMember:
    """l1 sum |s|, which turns off the inputs that do not help."""
    return l1 * s.abs().sum(2, keepdim=True)


def add_penalty_gradient(ds: Scales, s: Scales, l1: PerMember) -> None:
    """dJ/ds += l1 sign(s)"""
    ds.addcmul_(l1, s.sign())
