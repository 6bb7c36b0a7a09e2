"""A model of a number: its one output is that number, and its rule puts a band around it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .networks import Array
from .schema import Target

LARGEST_LOG = 700.0  # keeps any prediction finite


class NumberTarget(Target):
    kind = "regression"


@dataclass(frozen=True)
class TargetCoding:
    """A number target, or its logarithm, as a network learns it: centred and scaled."""

    center: float
    scale: float
    log: bool

    def encode(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        exact = np.asarray(values, dtype=np.float64)
        if self.log:
            exact = np.log(exact)
        return (exact - self.center) / self.scale

    def decode(self, outputs: NDArray[np.floating]) -> NDArray[np.float64]:
        """In the target's own units. After a logarithm, that is an estimate of the median and not of the mean."""
        values = np.asarray(outputs, dtype=np.float64) * self.scale + self.center
        return np.exp(np.minimum(values, LARGEST_LOG)) if self.log else values


@dataclass(frozen=True)
class Band:
    """An interval whose half width depends on the prediction: linear between the knots, and level beyond them."""

    coverage: float
    knots: list[float]  # rising; none if there were too few rows for an interval
    half_widths: list[float]
    floor: float | None = None  # the lower bound is never under this

    def adjust(self, values: Array) -> Array:
        return values

    def bounds(self, prediction: Array) -> tuple[Array, Array]:
        half_width = np.full(len(prediction), np.nan)
        if len(self.knots):
            half_width = np.interp(prediction, self.knots, self.half_widths)
        low, high = prediction - half_width, prediction + half_width
        if self.floor is None:
            return low, high
        return np.maximum(low, self.floor), np.maximum(high, self.floor)

    def columns(self, outputs: Array, target: Target) -> dict[str, NDArray[Any]]:
        prediction = outputs[:, 0]
        low, high = self.bounds(prediction)
        return {"prediction": prediction, "prediction_low": low, "prediction_high": high}
