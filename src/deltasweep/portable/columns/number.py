"""A column of numbers: filled in, scaled, and perhaps cut into pieces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Distinct, Notation, in_sorted, plain_text
from ..levels import TRUTH
from ..times import duration
from .base import Coding, Column, Doubt, OneRow, Values

LARGEST = 1e307  # beyond this a number counts as infinite: the distance between two could overflow
FARTHEST = 1e6  # standard deviations; keeps any input finite in float32
FAR = 25  # standard deviations, for a model that does not know its training range
_SHORT_RANGE = 12  # whole numbers that span no more than this are codes or counts, with nothing between them


@dataclass(frozen=True)
class NumberCoding(Coding):
    column: str
    fill: float  # stands in for a missing value
    center: float
    scale: float
    clip: float | None
    knots: list[float]  # each span between two knots is one more input, rising from 0 to 1 across it
    knot_means: list[float]
    flag_gaps: bool

    @staticmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> NDArray[np.float64]:
        if cells.dtype in (np.float64, np.int64) and not column.markers:  # there is nothing to interpret
            values: NDArray[np.float64] = cells.to_numpy(np.float64, copy=True)
            if not (np.abs(values) >= LARGEST).any():
                return _without_codes(values, column)
        distinct = column.distinct(cells, notation)
        if is_yes_or_no(column):
            distinct = _with_truth_as_numbers(distinct)
        if column.durations:
            distinct = _with_durations_as_numbers(distinct, column.unit or "days")
        bad = ~(np.abs(distinct.numbers) < LARGEST)
        if bad.any():
            row = int(distinct.by_row(bad.tolist(), False).argmax())
            raise NotANumber(column.name, f"{cells.index.name or 'row'} {cells.index[row]}", cells.iloc[row])
        _refuse_other_units(column, distinct.units)
        return replace(distinct, numbers=_without_codes(distinct.numbers.copy(), column)).values()

    @classmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        yield from _about_codes(column, cells, np.isnan(values[column.name]))
        yield from codings[0].doubts_about(column, values[column.name], is_span=False)

    def doubts_about(self, column: Column, numbers: NDArray[np.float64], is_span: bool) -> Iterator[Doubt]:
        name = column.name
        low, high = self.plausible(column)
        far = (numbers < low) | (numbers > high)
        if far.any():
            trained = {"minimum": column.minimum, "maximum": column.maximum, "center": self.center}
            values = {**trained, "example": float(numbers[far][0]), "between_dates": is_span}
            yield Doubt(far, f"outside the training range: {name}", "number_out_of_range", (name,), values, name)
        if is_short_and_whole(column) and (between := (numbers % 1 > 0) & ~far).any():
            values = {"example": float(numbers[between][0])}
            yield Doubt(between, f"not a whole number: {name}", "not_whole", (name,), values)

    def plausible(self, column: Column) -> tuple[float, float]:
        """The training range with a margin, since new rows often pass it by a little. A long tail gets a wide one."""
        minimum, median, maximum = column.minimum, column.median, column.maximum
        if minimum is None or median is None or maximum is None:
            return self.center - FAR * self.scale, self.center + FAR * self.scale
        half_range = (maximum - minimum) / 2
        low = minimum - max(half_range, median - minimum)
        high = maximum + max(half_range, maximum - median)
        if minimum > 0 and minimum > median / 20:  # never near 0, so 0.45 is a 45 in another unit
            return max(low, minimum / 5), high
        if minimum >= 0:
            return max(low, 0.0), high
        return low, high

    @property
    def width(self) -> int:
        return 1 + len(self.knot_means) + self.flag_gaps

    def inputs(self, features: pd.DataFrame) -> NDArray[np.float64]:
        return self.encode(features[self.column])

    def encode(self, column: pd.Series) -> NDArray[np.float64]:
        return JoinedNumbers([self]).encode(column.to_numpy()[:, None])

    @classmethod
    def together(cls, codings: Sequence["NumberCoding"]) -> list["JoinedNumbers"]:
        return [JoinedNumbers(codings)]


class JoinedNumbers:
    """Number codings side by side, so that each step is one operation for all of them.

    Its arrays have the shape (coding, row) or (piece, row).
    """

    def __init__(self, codings: Sequence[NumberCoding]) -> None:
        self.width = sum(coding.width for coding in codings)
        self._names = list(dict.fromkeys(coding.column for coding in codings))
        place = {name: n for n, name in enumerate(self._names)}
        self._columns = np.array([place[coding.column] for coding in codings])
        self._fill = _lines(coding.fill for coding in codings)
        self._center = _lines(coding.center for coding in codings)
        self._scale = _lines(coding.scale for coding in codings)
        self._clip = _lines(coding.clip or np.inf for coding in codings)
        self._starts = _lines(knot for coding in codings for knot in coding.knots[:-1])
        self._ends = _lines(knot for coding in codings for knot in coding.knots[1:])
        self._means = _lines(mean for coding in codings for mean in coding.knot_means)

        each = np.arange(len(codings))
        self._cut = each.repeat([len(coding.knot_means) for coding in codings])  # the coding of each piece
        self._flagged = each[[coding.flag_gaps for coding in codings]]
        # The order that puts each coding's scaled value, pieces and flag next to each other again.
        self._by_coding = np.concatenate([each, self._cut, self._flagged]).argsort(kind="stable")

    def inputs(self, features: pd.DataFrame | OneRow) -> NDArray[np.float64]:
        if isinstance(features, OneRow):
            return self.encode(np.concatenate([features.values[name] for name in self._names])[None])
        place = {name: n for n, name in enumerate(features.columns.to_numpy())}  # pandas' own look-up is slower
        return self.encode(features.take([place[name] for name in self._names], axis=1).to_numpy())

    def encode(self, columns: NDArray[np.float64]) -> NDArray[np.float64]:
        raw = columns.T[self._columns]
        gaps = np.isnan(raw)
        values = np.where(gaps, self._fill, raw)
        with np.errstate(over="ignore"):  # what overflows is clipped
            scaled = ((values - self._center) / self._scale).clip(-FARTHEST, FARTHEST)
        if np.isfinite(self._clip).any():
            scaled /= np.sqrt(1 + (scaled / self._clip) ** 2)
        pieces = _rising(values[self._cut], self._starts, self._ends)
        pieces -= self._means
        inputs: NDArray[np.float64] = np.vstack([scaled, pieces, gaps[self._flagged]])[self._by_coding]
        return inputs.T


def _lines(values: Iterable[float]) -> NDArray[np.float64]:
    return np.fromiter(values, np.float64)[:, None]


def ramps(values: NDArray[np.float64], knots: list[float]) -> NDArray[np.float64]:
    return _rising(values, np.array(knots[:-1]), np.array(knots[1:]))


def _rising(values: NDArray[np.float64], starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    """0 up to the start, 1 from the end on, and a straight line between."""
    with np.errstate(over="ignore"):
        rising = values - starts
        rising /= ends - starts
    return rising.clip(0, 1, out=rising)


def _without_codes(values: NDArray[np.float64], column: Column) -> NDArray[np.float64]:
    if column.codes:
        values[in_sorted(values, np.array(sorted(column.codes)))] = np.nan
    return values


def _about_codes(column: Column, cells: pd.Series, gaps: NDArray[np.bool_]) -> Iterator[Doubt]:
    if not (column.codes and gaps.any()):
        return
    readings = np.array([column.distinct(cells[gaps], Notation(decimal)).values() for decimal in ".,"])
    is_code = np.isin(readings, column.codes)
    if is_code.any():
        rows = gaps.copy()
        rows[gaps] = is_code.any(0)
        name, values = column.name, {"example": float(readings[is_code][0])}
        yield Doubt(rows, f"code read as missing: {name}", "code_as_missing", (name,), values)


def _refuse_other_units(column: Column, units: dict[str, str]) -> None:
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


def is_short_and_whole(column: Column) -> bool:
    return bool(column.whole) and (column.maximum or 0) - (column.minimum or 0) <= _SHORT_RANGE


def is_yes_or_no(column: Column) -> bool:
    """It held 0 and 1, and nothing between them as far as the model says."""
    return (column.minimum, column.maximum) == (0, 1) and column.whole is not False


def _with_truth_as_numbers(distinct: Distinct) -> Distinct:
    numbers = distinct.numbers.copy()
    for n in np.flatnonzero(np.isnan(numbers)):
        numbers[n] = float(TRUTH.get(plain_text(str(distinct.cells[n])), "nan"))
    return replace(distinct, numbers=numbers)


def _with_durations_as_numbers(distinct: Distinct, unit: str) -> Distinct:
    numbers = distinct.numbers.copy()
    is_word = np.isnan(numbers)
    numbers[is_word] = np.array([duration(cell, unit) for cell in distinct.cells[is_word].tolist()], np.float64)
    return replace(distinct, numbers=numbers)


class NotANumber(UserError):
    def __init__(self, column: str, place: str, cell: object) -> None:
        self.column, self.place, self.cell = column, place, str(cell).strip()
        super().__init__(f"Column {column!r} holds numbers, but {place} has {self.cell!r}.")
