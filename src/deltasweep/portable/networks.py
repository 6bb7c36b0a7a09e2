"""The forward pass on NumPy, so that serving a model needs no PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
}


@dataclass(frozen=True)
class Networks:
    """An ensemble of one or more networks."""

    layers: list[tuple[NDArray[np.float32], NDArray[np.float32]]]  # W: member, unit, input; b: member, unit
    activation: str
    output: str

    def probabilities(self, x: NDArray[np.floating]) -> Array:
        """Shape (row, class): the mean over the members."""
        x = np.asarray(x, dtype=np.float64)
        members = len(self.layers[0][0])
        return sum((self._member(n, x) for n in range(1, members)), self._member(0, x)) / members

    def _member(self, member: int, a: Array) -> Array:
        for W, b in self.layers[:-1]:
            a = _ACTIVATIONS[self.activation](a @ W[member].T + b[member])
        W, b = self.layers[-1]
        z = a @ W[member].T + b[member]
        if z.shape[1] == 1:
            z = np.hstack([np.zeros_like(z), z])  # the softmax of (0, z) is (1 - sigmoid z, sigmoid z)
        elif self.output == "sigmoid":
            z = -np.logaddexp(0, -z)  # log sigmoid z, so that the softmax divides the sigmoids by their sum
        exponentials = np.exp(z - z.max(1, keepdims=True))
        probabilities: Array = exponentials / exponentials.sum(1, keepdims=True)
        return probabilities


def decide(probabilities: Array, threshold: float) -> NDArray[np.intp]:
    """Each row's class: of two, the positive one above the threshold; of more, the likeliest."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] > threshold).astype(np.intp)
    likeliest: NDArray[np.intp] = probabilities.argmax(1)
    return likeliest
