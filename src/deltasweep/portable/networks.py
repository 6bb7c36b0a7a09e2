"""The forward pass on NumPy, so that serving a model needs no PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LARGEST_Z = 30.0  # of an output exp(z), which thus stays finite in float32
WRITTEN_OUT: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "sin": np.sin,
}


@dataclass(frozen=True, eq=False)
class ActivationTable:
    """Any other activation, as straight lines between its values."""

    z: Array  # rising
    a: Array

    def __call__(self, z: Array) -> Array:
        return np.interp(z, self.z, self.a)


@dataclass(frozen=True)
class Networks:
    """An ensemble of one or more networks."""

    layers: list[tuple[NDArray[np.float32], NDArray[np.float32]]]  # W: member, unit, input; b: member, unit
    activation: str
    output: str  # sigmoid, softmax, linear or exp
    table: ActivationTable | None = None  # unless the activation is written out above

    def outputs(self, x: NDArray[np.floating]) -> Array:
        """The mean over the members: probabilities of shape (row, class), or other outputs of shape (row, unit)."""
        x = np.asarray(x, dtype=np.float64)
        members = len(self.layers[0][0])
        total = self._member(0, x)
        for member in range(1, members):
            total += self._member(member, x)
        return total / members

    @cached_property
    def _in_float64(self) -> list[list[tuple[Array, Array]]]:
        """Each member's layers. For one row, converting them would take longer than the products."""
        members = range(len(self.layers[0][0]))
        return [[(W[n].astype(np.float64), b[n].astype(np.float64)) for W, b in self.layers] for n in members]

    def _member(self, member: int, a: Array) -> Array:
        g = self.table or WRITTEN_OUT[self.activation]
        *hidden, last = self._in_float64[member]
        for W, b in hidden:
            a = g(a @ W.T + b)
        W, b = last
        z: Array = a @ W.T + b
        if self.output == "linear":
            return z
        if self.output == "exp":
            return np.exp(np.minimum(z, LARGEST_Z))
        if z.shape[1] == 1:
            z = np.concatenate([np.zeros(z.shape), z], axis=1)  # the softmax of (0, z) is (1 - sigmoid z, sigmoid z)
        elif self.output == "sigmoid":
            z = -np.logaddexp(0, -z)  # log sigmoid z, so that the softmax divides the sigmoids by their sum
        return softmax(z)


def softmax(z: Array) -> Array:
    exponentials = np.exp(z - z.max(1, keepdims=True))
    probabilities: Array = exponentials / exponentials.sum(1, keepdims=True)
    return probabilities


def decide(probabilities: Array, threshold: float) -> NDArray[np.intp]:
    """Each row's class: of two, the positive one above the threshold; of more, the likeliest."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] > threshold).astype(np.intp)
    likeliest: NDArray[np.intp] = probabilities.argmax(1)
    return likeliest
