"""A model of classes: its outputs are their probabilities, and its rule decides among them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .networks import Array, decide, softmax
from .schema import BaseRule, Target

_SMALLEST = np.finfo(np.float64).tiny  # keeps the logarithm of a probability finite


class ClassTarget(Target):
    kind = "classification"

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def explained(self) -> dict[int, str]:
        return {1: self.classes[1]} if self.width == 2 else dict(enumerate(self.classes))


@dataclass(frozen=True)
class Decision(BaseRule):
    threshold: float
    calibration: tuple[float, list[float]] | None = None  # a slope, and an intercept for each class

    def __post_init__(self) -> None:
        if self.calibration:  # JSON has no tuples
            object.__setattr__(self, "calibration", tuple(self.calibration))

    def adjust(self, probabilities: Array) -> Array:
        if self.calibration is None:
            return probabilities
        slope, intercepts = self.calibration
        return softmax(slope * np.log(np.maximum(probabilities, _SMALLEST)) + intercepts)

    def columns(self, outputs: Array, target: Target) -> dict[str, NDArray[Any]]:
        columns = {"prediction": typed(target.classes)[decide(outputs, self.threshold)]}
        for n, label in enumerate(target.classes):
            columns[f"probability_{label}"] = outputs[:, n]
        return columns


def typed(labels: list[str]) -> NDArray[Any]:
    """The labels as integers, floats or booleans where they would be written the same way; else as text."""
    parsers: list[Callable[[str], object]] = [int, float, {"True": True, "False": False}.get]
    for parse in parsers:
        with suppress(ValueError):
            values = [parse(label) for label in labels]
            if None not in values and [str(value) for value in np.array(values).tolist()] == labels:
                return np.array(values)
    return np.array(labels, dtype=object)
