"""The forward pass on NumPy, so that serving a model needs no PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Weights = NDArray[np.float32]
NORM_EPSILON = 1e-5  # added to the variance in layer normalisation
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


@dataclass(frozen=True, eq=False)
class StoredEmbedding:
    """Cosines of some inputs, mixed into further inputs. The first layer takes those, and then the row's own."""

    scale: float  # at which the frequencies were drawn
    numbers: NDArray[np.int64]  # the places of the inputs that it embeds
    frequencies: Weights  # member, number, wave
    phases: Weights  # member, number, wave
    mix: Weights  # member, number, embedded, wave

    @property
    def width(self) -> int:
        return int(self.mix[0, :, :, 0].size)

    def inputs(self, member: int, x: Array) -> Array:
        angles = 2 * np.pi * x.T[self.numbers, :, None] * self.frequencies[member, :, None]  # number, row, wave
        angles += self.phases[member, :, None]
        embedded = np.cos(angles, out=angles) @ self.mix[member].transpose(0, 2, 1)
        return np.hstack([*embedded, x])


_OF_AN_EMBEDDING = ("numbers", "frequencies", "phases", "mix")


@dataclass(frozen=True)
class Networks:
    """An ensemble of one or more networks."""

    layers: list[tuple[Weights, Weights]]  # W: member, unit, input; b: member, unit
    activation: str
    output: str  # sigmoid, softmax, linear or exp
    table: ActivationTable | None = None  # unless the activation is written out above
    embedding: StoredEmbedding | None = None
    norms: list[tuple[Weights, Weights]] = field(default_factory=list)  # each hidden layer's gain and shift, if any
    skip: bool = False  # whether each hidden layer adds the hidden layer below it to its output

    def with_inputs(self, order: NDArray[np.intp]) -> Self:
        """The same networks for inputs that come in that order."""
        (W, b), *later = self.layers
        embedding = self.embedding
        if embedding:
            embedding = replace(embedding, numbers=order.argsort()[embedding.numbers])
            order = np.concatenate([np.arange(embedding.width), embedding.width + order])
        return replace(self, layers=[(W.take(order, axis=-1), b), *later], embedding=embedding)

    def saved(self, prefix: str, tensors: dict[str, NDArray[Any]]) -> dict[str, Any]:
        """Adds its arrays to the model's tensors, and returns the rest as JSON."""
        arrays: dict[str, NDArray[Any]] = {}
        about = {"layers": len(self.layers), "activation": self.activation, "output": self.output}
        for n, (W, b) in enumerate(self.layers):
            arrays |= {f"layers.{n}.W": W, f"layers.{n}.b": b}
        for n, (gain, shift) in enumerate(self.norms):
            arrays |= {f"norms.{n}.gain": gain, f"norms.{n}.shift": shift}
            about["norms"] = n + 1
        if self.skip:
            about["skip"] = True
        if self.embedding:
            arrays |= {f"embedding.{name}": getattr(self.embedding, name) for name in _OF_AN_EMBEDDING}
            about["frequency_scale"] = self.embedding.scale
        if self.table:
            tensors[f"activations.{self.activation}"] = np.stack([self.table.z, self.table.a])
        # safetensors writes an array's memory as it lies, whatever its strides.
        tensors |= {f"{prefix}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}
        return about

    @classmethod
    def restored(cls, saved: dict[str, Any], prefix: str, tensors: dict[str, NDArray[Any]]) -> Self:
        def arrays(group: str, *names: str) -> Any:
            return tuple(tensors[f"{prefix}.{group}.{name}"] for name in names)

        activation, scale = saved["activation"], saved.get("frequency_scale")
        return cls(
            layers=[arrays(f"layers.{n}", "W", "b") for n in range(saved["layers"])],
            activation=activation,
            output=saved["output"],
            table=None if activation in WRITTEN_OUT else ActivationTable(*tensors[f"activations.{activation}"]),
            embedding=StoredEmbedding(scale, *arrays("embedding", *_OF_AN_EMBEDDING)) if scale else None,
            norms=[arrays(f"norms.{n}", "gain", "shift") for n in range(saved.get("norms", 0))],
            skip=saved.get("skip", False),
        )

    @property
    def members(self) -> int:
        return len(self.layers[0][0])

    @property
    def hidden(self) -> list[int]:
        """The units of each hidden layer."""
        return [W.shape[1] for W, _ in self.layers[:-1]]

    @property
    def width(self) -> int:
        """The most numbers that one row takes in any layer."""
        return int(max(max(W.shape[1:]) for W, _ in self.layers))

    @property
    def work(self) -> int:
        """The multiplications for one row."""
        return sum(W.size for W, _ in self.layers)

    def outputs(self, x: NDArray[np.floating]) -> Array:
        """The mean over the members: probabilities of shape (row, class), or other outputs of shape (row, unit)."""
        x = np.asarray(x, dtype=np.float64)
        total = self._member(0, x)
        for member in range(1, self.members):
            total += self._member(member, x)
        return total / self.members

    @cached_property
    def _in_float64(self) -> list[list[tuple[Array, Array]]]:
        """Each member's layers. For one row, converting them would take longer than the products."""
        members = range(self.members)
        return [[(W[n].astype(np.float64), b[n].astype(np.float64)) for W, b in self.layers] for n in members]

    def _member(self, member: int, x: Array) -> Array:
        return self.from_first_z(member, self.first_z(member, x))

    def first_z(self, member: int, x: Array) -> Array:
        W, b = self._in_float64[member][0]
        z: Array = (self.embedding.inputs(member, x) if self.embedding else x) @ W.T + b
        return z

    def from_first_z(self, member: int, z: Array) -> Array:
        g, a = self.table or WRITTEN_OUT[self.activation], z
        for n, (W, b) in enumerate(self._in_float64[member][1:]):
            if self.norms:
                gain, shift = self.norms[n]
                z = z - z.mean(1, keepdims=True)
                z = z / np.sqrt(np.square(z).mean(1, keepdims=True) + NORM_EPSILON) * gain[member] + shift[member]
            below, a = a, g(z)
            if self.skip and n:
                a[:, : below.shape[1]] += below[:, : a.shape[1]]  # the units that both have
            z = a @ W.T + b
        return output_of(z, self.output)


def output_of(z: Array, output: str) -> Array:
    if output == "linear":
        return z
    if output == "exp":
        return np.exp(np.minimum(z, LARGEST_Z))
    if z.shape[1] == 1:
        z = np.concatenate([np.zeros(z.shape), z], axis=1)  # the softmax of (0, z) is (1 - sigmoid z, sigmoid z)
    elif output == "sigmoid":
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
