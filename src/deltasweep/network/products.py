"""The three matrix products of backpropagation, for all members at once.

The first layer's input has one slice per fold, not per member. The members of a fold lie next to each other,
so their weights are viewed as one tall matrix, and the fold's rows are multiplied once for all of them.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from deltasweep.network.sparse import SparseInputs

Weights = Float[Tensor, "member unit input"]
Biases = Float[Tensor, "member unit 1"]
Dense = Float[Tensor, "source input row"]
Units = Float[Tensor, "member unit row"]
Rows = Dense | SparseInputs


class Joined(NamedTuple):
    """Inputs that each member has made for itself, and then the rows that it shares with others."""

    own: Tensor  # member, input, row
    shared: Tensor | SparseInputs


Inputs = Rows | Joined


def affine(W: Weights, a: Inputs, b: Biases) -> Units:
    """W a + b"""
    if isinstance(a, Joined):
        own = a.own.shape[1]
        return affine(W[:, :, own:], a.shared, b).baddbmm_(W[:, :, :own], a.own)
    sources, inputs, rows = a.shape
    if isinstance(a, SparseInputs):
        return a.weighted_by(W.reshape(sources, -1, inputs)).view(W.shape[0], -1, rows).add_(b)
    if sources == W.shape[0]:
        return torch.baddbmm(b, W, a)
    z = torch.baddbmm(b.reshape(sources, -1, 1), W.reshape(sources, -1, inputs), a)
    return z.view(W.shape[0], -1, rows)


def transposed_times(W: Weights, d: Units, factor: Dense) -> Dense:
    """(W^T d) * factor, written over the factor"""
    if W.shape[1] == 1:  # with one unit there is nothing to sum
        return factor.mul_(W.mT).mul_(d)
    return factor.mul_(torch.bmm(W.mT, d))


def outer_sum(d: Units, a: Inputs, is_narrow: bool = False) -> Weights:
    """The sum over rows of d a^T"""
    if isinstance(a, Joined):
        return torch.cat([outer_sum(d, a.own), outer_sum(d, a.shared, is_narrow=True)], 2)
    sources, inputs, rows = a.shape
    if isinstance(a, SparseInputs):
        return a.outer_sum(d.reshape(sources, -1, rows)).view(*d.shape[:2], inputs)
    if sources == d.shape[0] and not is_narrow:
        return torch.bmm(d, a.mT)
    # (a d^T)^T is the same matrix, and BLAS computes it faster when d is much taller than a.
    return torch.bmm(a, d.reshape(sources, -1, rows).mT).mT.reshape(*d.shape[:2], inputs)
