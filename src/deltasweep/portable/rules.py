"""How a model's outputs become the columns that it returns: a decision among classes, or a number in a band."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .networks import Array, decide, softmax

_SMALLEST = np.finfo(np.float64).tiny  # keeps the logarithm of a probability finite


@dataclass(frozen=True)
class Decision:
    threshold: float
    calibration: tuple[float, list[float]] | None = None  # a slope, and an intercept for each class

    def adjust(self, probabilities: Array) -> Array:
        if self.calibration is None:
            return probabilities
        slope, intercepts = self.calibration
        return softmax(slope * np.log(np.maximum(probabilities, _SMALLEST)) + intercepts)

    def columns(self, outputs: Array, classes: list[str]) -> dict[str, NDArray[Any]]:
        columns = {"prediction": typed(classes)[decide(outputs, self.threshold)]}
        for n, label in enumerate(classes):
            columns[f"probability_{label}"] = outputs[:, n]
        return columns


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

    def columns(self, outputs: Array, classes: list[str]) -> dict[str, NDArray[Any]]:
        prediction = outputs[:, 0]
        low, high = self.bounds(prediction)
        return {"prediction": prediction, "prediction_low": low, "prediction_high": high}


Rule = Decision | Band


def typed(labels: list[str]) -> NDArray[Any]:
    """The labels as integers, floats or booleans where they would be written the same way; else as text."""
    parsers: list[Callable[[str], object]] = [int, float, {"True": True, "False": False}.get]
    for parse in parsers:
        with suppress(ValueError):
            values = [parse(label) for label in labels]
            if None not in values and [str(value) for value in np.array(values).tolist()] == labels:
                return np.array(values)
    return np.array(labels, dtype=object)
