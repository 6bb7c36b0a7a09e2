"""Dropout beside its derivative. It acts in training only; costs that are reported, and predictions, use no mask."""

from typing import NamedTuple

from torch import Tensor

from deltasweep.network.activations import Activation


class Dropout(NamedTuple):
    """One hidden layer's dropout in one step."""

    mask: Tensor  # member, unit, row: 0 for a unit that is dropped, else 1 / (1 - p)
    kept: Tensor  # member, 1, 1: 1 - p

    def apply(self, a: Tensor) -> Tensor:
        return a * self.mask

    def slope(self, a: Tensor, activation: Activation) -> Tensor:
        """The derivative of g(z) * mask by z, written over a = g(z) * mask."""
        g = a.mul_(self.kept)  # g(z) again, wherever the mask is not 0
        return activation.slope(g).mul_(self.mask)
