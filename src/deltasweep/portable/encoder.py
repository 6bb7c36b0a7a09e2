"""Fitted preprocessing: imputing, scaling and one-hot coding. `deltasweep.data.encoding` fits it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_FARTHEST = 1e6  # standard deviations; keeps any input finite in float32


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
        values = np.where(np.isnan(raw), self.fill, raw)
        scaled = ((values - self.center) / self.scale).clip(-_FARTHEST, _FARTHEST)
        if self.clip:
            scaled = scaled / np.sqrt(1 + (scaled / self.clip) ** 2)
        parts = [scaled, ramps(values, self.knots) - self.knot_means]
        return np.hstack([*parts, np.isnan(raw)] if self.flag_gaps else parts)


def ramps(values: NDArray[np.float64], knots: list[float]) -> NDArray[np.float64]:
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

    def encode(self, column: pd.Series) -> NDArray[np.float64]:
        size = len(self.shares)
        codes = np.vstack([np.eye(size), self.shares])
        if size == 2:  # the second of two levels says all there is to say
            codes = codes[:, 1:]
        place = {level: n for n, level in enumerate(self.levels)}
        rows = [place.get(key, len(self.levels)) for key in column.cat.categories]
        encoded: NDArray[np.float64] = codes[np.array([*rows, size])[column.cat.codes.to_numpy()]]
        return np.column_stack([encoded, column.isna()]) if self.flag_gaps else encoded

    def unseen(self, column: pd.Series) -> pd.Series:
        return column[column.notna() & ~column.isin(self.levels + self.rare)]


@dataclass(frozen=True)
class Encoder:
    codings: tuple[NumberCoding | CategoryCoding, ...]

    @property
    def width(self) -> int:
        return sum(coding.width for coding in self.codings)

    def encode(self, features: pd.DataFrame) -> NDArray[np.float32]:
        return np.hstack([coding.encode(features[coding.column]).astype(np.float32) for coding in self.codings])
