"""A column of numbers: filled in, scaled, and perhaps cut into pieces."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Distinct, Notation, plain_text
from ..levels import TRUTH
from ..times import duration
from .base import Coding

if TYPE_CHECKING:
    from ..schema import Column

LARGEST = 1e307  # beyond this a number counts as infinite: the distance between two could overflow
FARTHEST = 1e6  # standard deviations; keeps any input finite in float32


@dataclass(frozen=True)
class NumberCoding(Coding):
    column: str
    fill: float  # stands in for a gap
    center: float
    scale: float
    clip: float | None
    knots: list[float]  # each span between two knots is one more input, rising from 0 to 1 across it
    knot_means: list[float]
    flag_gaps: bool

    @staticmethod
    def read(column: "Column", cells: pd.Series, notation: Notation) -> NDArray[np.float64]:
        distinct = column.distinct(cells, notation)
        if (column.minimum, column.maximum) == (0, 1):
            distinct = _with_truth_as_numbers(distinct)
        if column.durations:
            distinct = _with_durations_as_numbers(distinct)
        bad = ~(np.abs(distinct.numbers) < LARGEST)
        if bad.any():
            row = int(distinct.by_row(bad.tolist(), False).argmax())
            raise NotANumber(column.name, f"{cells.index.name or 'row'} {cells.index[row]}", cells.iloc[row])
        _refuse_other_units(column, distinct.units)
        return distinct.values()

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


def _refuse_other_units(column: "Column", units: dict[str, str]) -> None:
    """A bare number is in the column's unit. Two units are never one scale."""
    others = sorted(units.keys() - {column.unit})
    if others and column.unit:
        raise UserError(
            f"Column {column.name!r} was in {column.unit} in training, but has {units[others[0]]!r} here. "
            f"Convert it to {column.unit}."
        )
    if len(others) > 1:
        one, other, *_ = others
        raise UserError(
            f"Column {column.name!r} mixes {one} and {other}, as in {units[one]!r} and {units[other]!r}. "
            "Convert all of its cells to one of them."
        )


def _with_truth_as_numbers(distinct: Distinct) -> Distinct:
    numbers = distinct.numbers.copy()
    for n in np.flatnonzero(np.isnan(numbers)):
        numbers[n] = float(TRUTH.get(plain_text(str(distinct.cells[n])), "nan"))
    return replace(distinct, numbers=numbers)


def _with_durations_as_numbers(distinct: Distinct) -> Distinct:
    numbers = distinct.numbers.copy()
    is_word = np.isnan(numbers)
    numbers[is_word] = np.array([duration(cell) for cell in distinct.cells[is_word].tolist()], dtype=np.float64)
    return replace(distinct, numbers=numbers)


class NotANumber(UserError):
    def __init__(self, column: str, place: str, cell: object) -> None:
        self.column, self.place, self.cell = column, place, str(cell).strip()
        super().__init__(f"Column {column!r} holds numbers, but {place} has {self.cell!r}.")
