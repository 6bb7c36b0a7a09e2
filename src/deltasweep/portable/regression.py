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
    lowest: float | None = None  # no prediction passes these
    highest: float | None = None

    def encode(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        exact = np.asarray(values, dtype=np.float64)
        if self.log:
            exact = np.log(exact)
        return (exact - self.center) / self.scale

    def decode(self, outputs: NDArray[np.floating]) -> NDArray[np.float64]:
        """In the target's own units. After a logarithm, that is an estimate of the median and not of the mean."""
        values = np.asarray(outputs, dtype=np.float64) * self.scale + self.center
        if self.log:
            values = np.exp(np.minimum(values, LARGEST_LOG))
        return np.clip(values, *self.limits)

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf if self.lowest is None else self.lowest, np.inf if self.highest is None else self.highest


@dataclass(frozen=True)
class Band:
    """An interval whose half width depends on the prediction: linear between the knots, and level beyond them."""

    coverage: float
    knots: list[float]  # rising; none if there were too few rows for an interval
    half_widths: list[float]
    floor: float | None = None  # the lower bound is never under this
    log: bool = False  # whether the knots and half widths are those of the prediction's logarithm

    def adjust(self, values: Array) -> Array:
        return values

    def bounds(self, prediction: Array) -> tuple[Array, Array]:
        middle = np.log(prediction) if self.log else prediction
        half_width = np.full(len(prediction), np.nan)
        if len(self.knots):
            half_width = np.interp(middle, self.knots, self.half_widths)
        low, high = middle - half_width, middle + half_width
        if self.log:
            return np.exp(low), np.exp(np.minimum(high, LARGEST_LOG))
        if self.floor is None:
            return low, high
        return np.maximum(low, self.floor), np.maximum(high, self.floor)

    def columns(self, outputs: Array, target: Target) -> dict[str, NDArray[Any]]:
        prediction = outputs[:, 0]
        low, high = self.bounds(prediction)
        return {"prediction": prediction, "prediction_low": low, "prediction_high": high}
