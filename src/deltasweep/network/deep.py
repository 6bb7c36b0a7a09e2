"""Layer normalisation and skip connections, which keep the deltas of a deep network alive. Read deltas.py first.

Without either, these functions hand over to those in deltas.py.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from deltasweep.network import deltas
from deltasweep.network.activations import Activation
from deltasweep.network.deltas import Layer, Pass
from deltasweep.network.products import Inputs, Units, affine, outer_sum
from deltasweep.portable.networks import NORM_EPSILON


class Norm(NamedTuple):
    gain: Tensor  # member, unit, 1
    shift: Tensor  # member, unit, 1


class Normed(NamedTuple):
    """What a norm's forward pass keeps for its backward one."""

    n: Tensor  # member, unit, row
    s: Tensor  # member, 1, row


def normalise(norm: Norm, z: Units) -> tuple[Units, Normed]:
    """Means are over the units of one row."""
    centred = z - z.mean(1, keepdim=True)
    s = (centred.square().mean(1, keepdim=True) + NORM_EPSILON).sqrt()
    n = centred / s
    return norm.gain * n + norm.shift, Normed(n, s)  # u = gain * n + shift


def normalise_backward(norm: Norm, kept: Normed, du: Units) -> tuple[Units, Norm]:
    """The delta of z, and the norm's gradient."""
    n, s = kept
    gradient = Norm((du * n).sum(-1, keepdim=True), du.sum(-1, keepdim=True))
    dn = norm.gain * du
    # z reaches n directly, through the mean, and through s.
    return (dn - dn.mean(1, keepdim=True) - n * (dn * n).mean(1, keepdim=True)) / s, gradient


def plus(a: Tensor, other: Tensor) -> Tensor:
    """a + other, on the units that both have."""
    total = a.clone()
    total[:, : other.shape[1]] += other[:, : a.shape[1]]
    return total


def forward(
    layers: Sequence[Layer],
    norms: Sequence[Norm],
    skip: bool,
    x: Inputs,
    activation: Activation,
    masks: Sequence[Tensor] = (),
) -> tuple[Pass, list[Normed]]:
    """There is a norm for each hidden layer, or none. The pass holds u in place of a normalised z."""
    if not (norms or skip):
        return deltas.forward(layers, x, activation, masks), []
    a: list[Any] = [x]
    hidden, normed = [], []
    for n, (W, b) in enumerate(layers[:-1]):
        u = affine(W, a[n], b)
        if norms:
            u, kept = normalise(norms[n], u)
            normed.append(kept)
        g = activation.g(u)
        hidden.append((u, g))
        if masks:
            g = g * masks[n]
        a.append(plus(g, a[n]) if skip and n > 0 else g)  # a(l+1) = g(u(l+1)) + a(l)
    W, b = layers[-1]
    return Pass(a, hidden, affine(W, a[-1], b), masks), normed


def backward(
    layers: Sequence[Layer],
    norms: Sequence[Norm],
    skip: bool,
    kept: Pass,
    normed: Sequence[Normed],
    d: Tensor,
    activation: Activation,
) -> tuple[list[Layer], list[Norm], list[Tensor]]:
    """As `deltas.backward`, with the norms' gradients in the middle."""
    if not (norms or skip):
        gradients, by_layer = deltas.backward(layers, kept, d, activation)
        return gradients, [], by_layer
    gradients, of_norms, by_layer = [], [], []
    da: Tensor | None = None
    for n in reversed(range(len(layers))):
        gradients.append(Layer(outer_sum(d, kept.a[n]), d.sum(-1, keepdim=True)))
        by_layer.append(d)
        if n > 0:
            through_W = layers[n].W.mT @ d
            da = plus(through_W, da) if skip and da is not None else through_W  # da(l) = W(l)^T d(l+1) + da(l+1)
            d = da * activation.slope(*kept.hidden[n - 1])  # du(l) = da(l) * g'(u(l))
            if kept.masks:
                d *= kept.masks[n - 1]
            if norms:
                d, gradient = normalise_backward(norms[n - 1], normed[n - 1], d)
                of_norms.append(gradient)
    return gradients[::-1], of_norms[::-1], by_layer[::-1]
