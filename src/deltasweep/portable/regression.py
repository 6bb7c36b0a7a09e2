"""A model of a number: its one output is that number, and its rule puts a band around it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns.base import Column, values_in
from .networks import Array
from .schema import BaseRule, Target

LARGEST_LOG = 700.0  # keeps any prediction finite
SELDOM_EMPTY = 0.1  # of a column's training rows; with more missing values, the band was fitted to such rows too


@dataclass(frozen=True)
class NumberTarget(Target):
    kind = "regression"
    unit: str = ""  # minutes, hours or days, if it was written as durations

    @property
    def units(self) -> dict[str, str]:
        return {self.column: self.unit} if self.unit else {}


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
class Band(BaseRule):
    """An interval whose half width depends on the prediction: linear between the knots, and level beyond them."""

    coverage: float
    knots: list[float]  # rising; none if there were too few rows for an interval
    half_widths: list[float]
    floor: float | None = None  # the lower bound is never under this
    log: bool = False  # whether the knots and half widths are those of the prediction's logarithm
    # By column, the factor on the half width where it is empty. None if they were not measured.
    gap_factors: dict[str, float] | None = None
    unseen_factors: dict[str, float] = field(default_factory=dict)  # and where it has an unseen category
    stretch: Any = 1.0  # on the half width; `for_rows` makes it one for each row

    def for_rows(self, features: pd.DataFrame, is_unseen: Callable[[str], NDArray[np.bool_]]) -> Self:
        """The errors that several missing values and unseen categories bring add up as variances do."""
        gap_factors = self.gap_factors or {}
        added = [pd.isna(values_in(features, name)) * (factor**2 - 1) for name, factor in gap_factors.items()]
        added += [is_unseen(name) * (factor**2 - 1) for name, factor in self.unseen_factors.items()]
        return replace(self, stretch=np.sqrt(1 + sum(added)))

    def about_a_gap(self, column: Column) -> str:
        if not self.knots or column.gap_share >= SELDOM_EMPTY:
            return ""
        if self.gap_factors is None:
            return "too_narrow"
        return "wider" if column.name in self.gap_factors else ""

    def adjust(self, values: Array) -> Array:
        return values

    def scaled(self, values: Array) -> Array:
        """On the scale of the knots."""
        return np.log(values) if self.log else values

    def half_width(self, middle: Array) -> Array:
        if not len(self.knots):
            return np.full(len(middle), np.nan)
        return np.asarray(self.stretch * np.interp(middle, self.knots, self.half_widths))

    def bounds(self, prediction: Array) -> tuple[Array, Array]:
        middle = self.scaled(prediction)
        half_width = self.half_width(middle)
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
