"""A column of dates: the time elapsed, the place in each cycle, and the days to the table's other dates.

A date's value is its seconds from the start of 1970, in UTC where the column has a time zone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Distinct, Notation, written
from ..times import DAY, HOUR, NEAR, YEAR, DateSpelling, Moment, date_text, fitting_orders, in_english, serial_clock
from .base import Coding, Column, Doubt, Saved, Tensors, Values
from .number import JoinedNumbers, NumberCoding

Array = NDArray[np.float64]
ELAPSED = "elapsed time"
_FARTHEST = 3 * 365 * DAY  # beyond the training dates, or half their range if that is less
_SERIAL_MARGIN = 20 * YEAR  # beyond them; a count of days from 1960 or 1970 would lie farther off
_YEARS = 2200  # a smaller number may be one


class Cycle(NamedTuple):
    length: float  # in the unit of `place_in`
    waves: int  # a sine and a cosine for each: one turn in the cycle, two turns, and so on


CYCLES = {
    "hour": Cycle(24, 2),
    "weekday": Cycle(7, 3),  # three waves tell all seven days apart
    "day of the month": Cycle(31, 1),
    "time of year": Cycle(365.25, 2),
}


def place_in(scale: str, clock: Array) -> Array:
    """From 0: the hours since midnight, or the days since Monday, the 1st of the month, 1 March or 1970."""
    if scale == ELAPSED:
        return clock / DAY
    if scale == "hour":
        return clock % DAY / HOUR
    if scale == "weekday":
        return (clock // DAY + 3) % 7  # 1970 began on a Thursday
    day = (clock // DAY).astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    if scale == "time of year":  # from March, so that a leap day moves no other day
        month = month - (month.astype(np.int64) - 2) % 12
    days: Array = (day - month) / np.timedelta64(1, "D")
    return days


def waves(cycle: str, clock: Array) -> Array:
    turns = place_in(cycle, clock)[:, None] / CYCLES[cycle].length * np.arange(1, CYCLES[cycle].waves + 1)
    return np.hstack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])


@dataclass(frozen=True)
class Curve:
    """How the target runs along elapsed time or a cycle: a line through evenly spaced heights, flat beyond them."""

    scale: str
    start: float
    step: float
    heights: list[float]

    def at(self, clock: Array) -> Array:
        steps = (place_in(self.scale, clock) - self.start) / self.step
        heights: Array = np.interp(steps, np.arange(len(self.heights)), self.heights)
        return heights


@dataclass(frozen=True)
class Span:
    """The days from one date to another. Held within the training range, so that a later date is like the latest."""

    start: str | None  # None is the start of 1970
    end: str
    shortest: float
    longest: float
    coding: NumberCoding

    def encode(self, features: pd.DataFrame) -> Array:
        days = days_between(self.start, self.end, features).clip(self.shortest, self.longest)
        return JoinedNumbers([self.coding]).encode(days[:, None])

    @property
    def forwards(self) -> Self:
        """From the earlier date to the later, where the training rows all had them in one order."""
        if self.start is None or self.shortest >= 0 or self.longest > 0:
            return self
        coding = replace(self.coding, column=span_name(self.end, self.start), fill=-self.coding.fill)
        return type(self)(self.end, self.start, abs(self.longest), -self.shortest, coding)

    def as_column(self) -> Column:
        return Column(
            self.coding.column, "number", minimum=self.shortest, maximum=self.longest, median=self.coding.fill
        )


def days_between(start: str | None, end: str, features: pd.DataFrame | Values) -> Array:
    seconds: Array = np.asarray(features[end]) - (0 if start is None else np.asarray(features[start]))
    return seconds / DAY


def plausible_dates(column: Column) -> tuple[float, float]:
    """The training range with a margin, since new rows are usually later."""
    low, high = column.minimum, column.maximum
    if low is None or high is None:
        return -np.inf, np.inf
    margin = max(DAY, min(_FARTHEST, (high - low) / 2))
    return low - margin, high + margin


def hour_text(hours: float) -> str:
    return date_text(round(hours * 60) * 60 % DAY + 1)[11:16]


def clock_text(column: Column, seconds: float) -> str:
    """As the column's own clock shows it."""
    clock = seconds + (column.zone or 0.0)
    return hour_text(clock / HOUR) if column.time_of_day else date_text(clock)


def aspect_name(column: str, scale: str) -> str:
    return f"{column}: {scale}"


def span_name(start: str | None, end: str) -> str:
    return aspect_name(end, ELAPSED) if start is None else f"days from {start} to {end}"


@dataclass(frozen=True)
class DateCoding(Coding):
    column: str
    zone: float  # seconds by which the clock that the cycles follow is ahead of the values
    spans: list[Span]  # the first is the elapsed time. Both dates of any other hold it, so that both get the credit.
    cycles: list[str]
    curves: list[Curve]
    flag_gaps: bool

    @classmethod
    def restored(cls, saved: Saved, tensors: Tensors) -> Self:
        spans = [Span(**span | {"coding": NumberCoding(**span["coding"])}) for span in saved["spans"]]
        nested: Saved = {"spans": spans, "curves": [Curve(**curve) for curve in saved["curves"]]}
        return cls(**saved | nested)

    @staticmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> Array:
        """A cell without a zone is in the column's. If the column has none, a cell's clock is taken as written."""
        distinct = column.distinct(cells, notation)
        texts = spelt_out(column, distinct)
        order = notation.date_order or column.date_order or _order_shown_by(texts)
        seconds = []
        for moment in moments_of(column.name, distinct, texts, cells.index, DateSpelling(order, column.last_year)):
            ahead = column.zone if moment.zone is None else moment.zone
            seconds.append(moment.clock if column.zone is None or ahead is None else moment.clock - ahead)
        values = distinct.by_row(seconds, np.nan)
        return np.where(are_placeholders(column, values), np.nan, values)

    @classmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        name, seconds = column.name, values[column.name]
        low, high = plausible_dates(column)
        far = (seconds < low) | (seconds > high)
        if far.any():
            first, last = (clock_text(column, end or 0) for end in (column.minimum, column.maximum))
            dates = {"first": first, "last": last, "example": clock_text(column, seconds[far][0])}
            yield Doubt(far, f"outside the training range: {name}", "date_out_of_range", (name,), dates, name)
        for span in codings[0].spans_to_it:  # such as a discharge before the admission
            yield from span.coding.doubts_about(span.as_column(), days_between(span.start, name, values), is_span=True)

    @property
    def spans_to_it(self) -> list[Span]:
        """Those from another of the table's dates to this one."""
        return [span.forwards for span in self.spans[1:] if span.forwards.end == self.column]

    @property
    def width(self) -> int:
        return len(self.input_aspects)

    @property
    def input_aspects(self) -> list[str]:
        aspects = [span_name(span.start, span.end) for span in self.spans for _ in range(span.coding.width)]
        scales = [cycle for cycle in self.cycles for _ in range(2 * CYCLES[cycle].waves)]
        scales += [curve.scale for curve in self.curves] + ["gaps"] * self.flag_gaps
        return aspects + [aspect_name(self.column, scale) for scale in scales]

    def inputs(self, features: pd.DataFrame) -> Array:
        seconds = features[self.column].to_numpy()
        gaps = np.isnan(seconds)[:, None]
        clock = np.nan_to_num(seconds) + self.zone
        inputs = [span.encode(features) for span in self.spans]
        inputs += [np.where(gaps, 0, waves(cycle, clock)) for cycle in self.cycles]
        inputs += [np.where(gaps, 0, curve.at(clock)[:, None]) for curve in self.curves]
        return np.hstack([*inputs, gaps] if self.flag_gaps else inputs)


def are_placeholders(column: Column, seconds: Array) -> NDArray[np.bool_]:
    return np.asarray((np.abs(seconds[:, None] - np.array(column.codes)) < NEAR).any(1))


def spelt_out(column: Column, distinct: Distinct) -> list[Any]:
    """Each distinct cell, with its month in English. A number is a spreadsheet's date if it then fits the column."""
    cells = [in_english(cell, column.date_words) for cell in distinct.cells.tolist()]
    if column.minimum is None or column.maximum is None or column.time_of_day:
        return cells
    clocks = serial_clock(distinct.numbers)
    fits = (clocks > column.minimum - _SERIAL_MARGIN) & (clocks < column.maximum + _SERIAL_MARGIN)
    for n in np.flatnonzero((fits & (distinct.numbers > _YEARS)) | are_placeholders(column, clocks)):
        if not DateSpelling().moment(cells[n]):
            cells[n] = date_text(clocks[n])
    return cells


def _order_shown_by(cells: list[Any]) -> str | None:
    """For a model whose training dates needed no order."""
    orders = fitting_orders([cell for cell in cells if not DateSpelling().moment(cell)])
    return orders[0] if len(orders) == 1 else None


def moments_of(
    column: str, distinct: Distinct, texts: list[Any], rows: pd.Index, spelling: DateSpelling
) -> list[Moment]:
    """Of each distinct cell. `texts` has them `spelt_out`."""
    moments = []
    for n, text in enumerate(texts):
        moment = spelling.moment(text)
        if moment is None:
            place = f"{rows.name or 'row'} {rows[np.argmax(distinct.codes == n)]}"
            raise _not_a_date(column, place, distinct.cells[n], spelling.order)
        moments.append(moment)
    return moments


def _not_a_date(column: str, place: str, cell: Any, order: str | None) -> UserError:
    others = [other for other in ("dmy", "mdy", "ymd") if DateSpelling(other).moment(cell)]
    if others and order:
        advice = f"Its dates are read in the order {order}. Mend the cell, or set data.date_order={others[0]}."
    elif others:
        advice = "The day or the month may be first. Write the year first, or set data.date_order to dmy or mdy."
    elif Notation().number(cell) is not None:
        advice = "A bare number could count days, seconds or milliseconds. Write it as in 2024-01-31 14:30."
        advice += " A column of years or counts is a number, and needs no place in data.dates."
    else:
        advice = "Write it as in 2024-01-31 14:30, or add it to data.missing if it marks a missing value."
    return UserError(f"Column {column!r} holds dates, but {place} has {written(cell)!r}. {advice}")
