"""Fitted preprocessing: imputing, scaling and one-hot coding. `deltasweep.data.encoding` fits it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FARTHEST = 1e6  # standard deviations; keeps any input finite in float32
LARGEST_LOG = 700.0  # keeps any prediction finite


@dataclass(frozen=True)
class NumberCoding:
    column: str
    fill: float  # stands in for a gap
    center: float
    scale: float
    clip: float | None
    knots: list[float]  # each span between two knots is one more input, rising from 0 to 1 across it
    knot_means: list[float]
    flag_gaps: bool

    @property
    def width(self) -> int:
        return 1 + len(self.knot_means) + self.flag_gaps

    def encode(self, column: pd.Series) -> NDArray[np.float64]:
        raw = column.to_numpy()[:, None]
        gaps = np.isnan(raw)
        values = np.where(gaps, self.fill, raw)
        with np.errstate(over="ignore"):  # what overflows is clipped
            scaled = ((values - self.center) / self.scale).clip(-FARTHEST, FARTHEST)
        if self.clip:
            scaled = scaled / np.sqrt(1 + (scaled / self.clip) ** 2)
        inputs = [scaled]
        if self.knots:
            inputs.append(ramps(values, self.knots) - self.knot_means)
        if self.flag_gaps:
            inputs.append(gaps)
        return np.hstack(inputs)


def ramps(values: NDArray[np.float64], knots: list[float]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        rising: NDArray[np.float64] = (values - knots[:-1]) / np.diff(knots)
    return rising.clip(0, 1)


@dataclass(frozen=True)
class CategoryCoding:
    column: str
    levels: list[str]
    rare: list[str]  # pooled into one more level, which unseen categories join
    shares: list[float]  # of each level, then of the pool: these stand in for a gap
    flag_gaps: bool

    @property
    def width(self) -> int:
        return (1 if len(self.shares) == 2 else len(self.shares)) + self.flag_gaps

    def encode(self, column: pd.Series) -> NDArray[np.float32]:
        size = len(self.shares)
        places = self._places(column)
        has_place = places < size
        encoded = np.zeros((len(column), size + self.flag_gaps), np.float32)
        encoded[has_place, places[has_place]] = 1
        encoded[~has_place, :size] = self.shares
        if self.flag_gaps:
            encoded[:, -1] = column.isna()
        return encoded[:, 1:] if size == 2 else encoded  # the second of two levels says all there is to say

    def _places(self, column: pd.Series) -> NDArray[np.intp]:
        """By row, the place in `shares`. It is past their end for a gap, and for an unseen level with no pool."""
        rows, used = pd.factorize(column.cat.codes.to_numpy())
        names = column.cat.categories[used[used >= 0]].tolist()
        place = {level: n for n, level in enumerate(self.levels)}
        places = np.full(len(used), len(self.shares))
        places[used >= 0] = [place.get(name, len(self.levels)) for name in names]
        by_row: NDArray[np.intp] = places[rows]
        return by_row

    def unseen(self, column: pd.Series) -> pd.Series:
        return column[column.notna() & ~column.isin(self.levels + self.rare)]


@dataclass(frozen=True)
class Encoder:
    codings: tuple[NumberCoding | CategoryCoding, ...]

    @property
    def width(self) -> int:
        return sum(coding.width for coding in self.codings)

    @property
    def input_columns(self) -> NDArray[np.intp]:
        """For each input, the place in `codings` of the column that it comes from."""
        return np.repeat(np.arange(len(self.codings)), [coding.width for coding in self.codings])

    def encode(self, features: pd.DataFrame) -> NDArray[np.float32]:
        x = np.empty((len(features), self.width), np.float32)
        start = 0
        for coding in self.codings:
            x[:, start : start + coding.width] = coding.encode(features[coding.column])
            start += coding.width
        return x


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
