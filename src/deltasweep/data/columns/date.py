"""A column of dates or times, and how it writes them: the order of day and month, the century, and the time zone."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.base import Aspect, Contrast, Kind, TrainingRows
from deltasweep.data.columns.curves import FittedCurve, curves_of, cycles_shown_by
from deltasweep.data.columns.date_spellings import (
    BIRTH,
    ZERO_DATES,
    are_in_serial_range,
    date_words,
    holds_serials,
    looks_like_a_date,
    placeholders,
    sample_of,
    serials_of,
)
from deltasweep.data.columns.durations import duration_unit, time_of_day_findings
from deltasweep.data.columns.number import Number
from deltasweep.data.columns.profile import MANY, RawColumn, as_categories, markers_for
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.cells import Distinct, Notation, written
from deltasweep.portable.columns.base import Column, by_rank
from deltasweep.portable.columns.date import (
    CYCLES,
    ELAPSED,
    Array,
    DateCoding,
    Span,
    are_placeholders,
    aspect_name,
    clock_text,
    days_between,
    hour_text,
    moments_of,
    place_in,
    span_name,
    spelt_out,
)
from deltasweep.portable.schema import Schema
from deltasweep.portable.times import (
    DAY,
    HOUR,
    LAST_YEAR,
    DateSpelling,
    Moment,
    date_text,
    day_and_clock,
    fitting_orders,
    in_english,
    serial_clock,
)
from deltasweep.settings import EncodeSettings

_NEIGHBOURS = 4  # date columns on each side, to which the days are counted
_PLAIN = EncodeSettings(scaling="robust", clip=3)
_MOST_PERIODS = 12  # as subgroups
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TEXTS: dict[str, Callable[[float], str]] = {
    "hour": hour_text,
    "weekday": lambda days: _WEEKDAYS[int(days)],
    "day of the month": lambda days: f"{days + 1:.0f}",
    "time of year": lambda days: f"{pd.Timestamp('2003-03-01') + pd.Timedelta(days=int(days)):%d %b}".lstrip("0"),
}
_TO_TELL = 8  # cells, from which a pattern in them is no chance


class Date(Kind[DateCoding]):
    key = "dates"
    holds_words = False

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        profile = raw.profile
        if profile.levels < 2 or duration_unit(raw):
            return False
        if holds_serials(raw):
            return True
        if not profile.words and not looks_like_a_date(profile.distinct.cells[0]):
            return False
        sample = sample_of(profile.distinct)
        if not profile.words:  # such as 20240131, which could be a code or an amount
            return profile.levels > MANY and all(map(looks_like_a_date, sample))
        words = date_words(sample)
        return bool(np.mean([looks_like_a_date(in_english(cell, words)) for cell in sample]) > 0.5)

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column | None, list[Finding]]:
        column = Column(raw.name, "date", (*markers_for(raw.name, raw.table, raw.settings), "NaT", *ZERO_DATES))
        real = as_categories(raw.name, raw.table, raw.settings).not_missing
        try:
            column, findings = with_spelling(column, raw.cells, raw.notation, real)
        except UserError as error:
            if raw.is_named_in("dates"):
                raise
            return None, [acted("column_left_out", raw.name, reason="unreadable_dates", error=str(error))]
        return column, findings + time_of_day_findings(raw)

    def profiled(self, known: pd.Series) -> Column:
        return Number(self.column).profiled(known)

    def fit(self, rows: TrainingRows, settings: EncodeSettings) -> DateCoding:
        name, features = self.column.name, rows.features
        pairs = self._pairs(rows.schema)
        between = replace(settings, bins=settings.bins // max(1, len(pairs)), flag_gaps=False)
        spans = [_span(None, name, rows, replace(settings, flag_gaps=False))]
        spans += [_span(start, end, rows, between) for start, end in pairs]
        cycles = cycles_shown_by(self._clock(features).dropna().to_numpy())
        curves = [fitted.curve for fitted in self._curves(rows)]
        flag = settings.flag_gaps and bool(features[name].isna().sum() >= settings.min_count)
        return DateCoding(name, self._zone, spans, cycles, curves, flag)

    def own_inputs(self, coding: DateCoding, rows: TrainingRows, settings: EncodeSettings) -> Array:
        inputs, known = coding.inputs(rows.features), rows.features[self.column.name].notna().to_numpy()
        first = coding.width - coding.flag_gaps - len(coding.curves)
        for place, fitted in enumerate(self._curves(rows), first):
            inputs[known, place] = fitted.out_of_fold
        return inputs

    def _curves(self, rows: TrainingRows) -> list[FittedCurve]:
        def learn() -> list[FittedCurve]:
            pairs = [(None, self.column.name), *self._pairs(rows.schema)]
            spans = np.hstack([_span(start, end, rows, _PLAIN).encode(rows.features) for start, end in pairs])
            return curves_of(self._clock(rows.features).to_numpy(), spans, rows, self.column.time_of_day)

        return rows.once(self.column.name, learn)

    def _pairs(self, schema: Schema) -> list[tuple[str, str]]:
        """This column with each of its neighbours among the dates, the earlier one first."""
        alike = self.column.kind, self.column.time_of_day
        names = [column.name for column in by_rank(schema.columns) if (column.kind, column.time_of_day) == alike]
        place = names.index(self.column.name)
        earlier, later = names[:place][-_NEIGHBOURS:], names[place + 1 :][:_NEIGHBOURS]
        return [(other, names[place]) for other in earlier] + [(names[place], other) for other in later]

    @property
    def _zone(self) -> float:
        return self.column.zone or 0.0

    def _clock(self, features: pd.DataFrame) -> pd.Series:
        return features[self.column.name] + self._zone

    def summary(self, known: pd.Series) -> dict[str, Any]:
        return {"earliest": self._text(known.min()), "latest": self._text(known.max())}

    def _text(self, value: float) -> str:
        return clock_text(self.column, value)

    def typical(self, coding: DateCoding, shares: Array, made: dict[str, pd.Series]) -> pd.Series:
        """A date that follows another closely, as a discharge does an admission, stays close to it."""
        spans = [span for span in coding.spans[1:] if span.start in made]
        nearest = min([coding.spans[0], *spans], key=lambda span: span.coding.scale)
        days, has_hours = Number(nearest.as_column()).typical(nearest.coding, shares, {}), "hour" in coding.cycles
        if nearest.start is not None:
            return made[nearest.start] + DAY * (days if has_hours else days.round())
        return DAY * days if has_hours else ((DAY * days + self._zone) / DAY).round() * DAY - self._zone

    def contrasts(self, coding: DateCoding) -> Iterator[Contrast]:
        yield Contrast(coding.column, "a later date", "", np.full(coding.width, np.nan))

    def aspects(self, schema: Schema, features: pd.DataFrame) -> list[Aspect]:
        name, clock, pairs = self.column.name, self._clock(features), self._pairs(schema)
        aspects = []
        if not self.column.time_of_day:
            move = partial(_moved, name, {name, *(other for pair in pairs for other in pair)})
            moves_on = not BIRTH.search(name)
            aspects.append(Aspect(aspect_name(name, ELAPSED), features[name], self._day_text, move, moves_on))
        for cycle in CYCLES:
            places = pd.Series(place_in(cycle, clock.fillna(0).to_numpy()), clock.index).where(clock.notna())
            at_hours = self._at_hours if cycle == "hour" else None  # a batch may well be of one week or one month
            aspects.append(Aspect(aspect_name(name, cycle), places, _TEXTS[cycle], at_hours))
        for start, end in pairs:
            if end == name:
                days = _days(start, end, features)
                aspects.append(Aspect(span_name(start, end), days, _days_text, partial(_apart, start, end)))
        return aspects

    def _day_text(self, seconds: float) -> str:
        """Over more than a few days, the time of day is clutter."""
        is_long = (self.column.maximum or 0) - (self.column.minimum or 0) > 10 * DAY
        return self._text(seconds)[: 10 if is_long else 16]

    def _at_hours(self, features: pd.DataFrame, hours: pd.Series) -> pd.DataFrame:
        midnights = self._clock(features) // DAY * DAY - self._zone
        values = midnights.fillna(0 if self.column.time_of_day else np.nan) + hours * HOUR
        return features.assign(**{self.column.name: values.fillna(features[self.column.name])})

    def example(self) -> str | None:
        return None if self.column.median is None else self._text(self.column.median)

    def shown(self, values: pd.Series) -> pd.Series:
        """Days, or months or years where those would be too many. For a time of day, hours."""
        texts = values.map(self._text, na_action="ignore").astype(object)
        if self.column.time_of_day:
            return texts.map(lambda time: f"{time[:2]}:00", na_action="ignore").astype(object)
        for example in ("2024-01-31", "2024-01", "2024"):
            periods = texts.str[: len(example)]
            if periods.nunique() <= _MOST_PERIODS:
                break
        return periods

    def hashable(self, values: pd.Series, notation: Notation, exact: bool) -> Any:
        """A workbook keeps no more than milliseconds."""
        return values if exact else values.round()


def _days_text(days: float) -> str:
    return f"{days:.0f}" if abs(days) >= 100 else f"{days:.3g}"


def _days(start: str | None, end: str, features: pd.DataFrame) -> pd.Series:
    return pd.Series(days_between(start, end, features), features.index)


def _span(start: str | None, end: str, rows: TrainingRows, settings: EncodeSettings) -> Span:
    name, days = span_name(start, end), _days(start, end, rows.features)
    known = days.dropna() if days.notna().any() else pd.Series([0.0])
    coding = Number(Column(name, "number")).fit(replace(rows, features=days.to_frame(name)), settings)
    return Span(start, end, float(known.min()), float(known.max()), coding)


def _moved(name: str, together: set[str], features: pd.DataFrame, seconds: pd.Series) -> pd.DataFrame:
    """A row's dates move by whole weeks, and all together, so that its hours, weekdays and spans stay."""
    weeks: NDArray[Any] = ((seconds - features[name]) / (7 * DAY)).round().fillna(0)
    moved = {other: features[other] + weeks * 7 * DAY for other in together}
    return features.assign(**moved | {name: moved[name].fillna(seconds).where(seconds.notna())})


def _apart(start: str, end: str, features: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    return features.assign(**{end: (features[start] + DAY * days).fillna(features[end])})


def with_spelling(
    column: Column, written_cells: pd.Series, notation: Notation, real: tuple[str, ...] = ()
) -> tuple[Column, list[Finding]]:
    """Refuses a column with a cell that is no date, or that can be read in two ways. `real` are no placeholders."""
    name, distinct = column.name, column.distinct(written_cells, notation)
    column, findings = _with_serials(replace(column, date_words=date_words(sample_of(distinct))), distinct)
    cells = spelt_out(column, distinct)
    days = dict.fromkeys(day_and_clock(written(cell))[0] for cell in cells)  # far fewer than there are time stamps
    order = notation.date_order or _order_of(name, list(days))
    moments = moments_of(name, distinct, cells, written_cells.index, DateSpelling(order))
    last_year, about_years = _century(name, cells, moments, order)
    if last_year != LAST_YEAR:
        moments = moments_of(name, distinct, cells, written_cells.index, DateSpelling(order, last_year))
    clocks = np.array([moment.clock for moment in moments])
    column, about_codes = _with_placeholders(column, clocks, distinct.counts, real)
    dates = np.flatnonzero(~are_placeholders(column, clocks))
    zone = _zone(name, [cells[n] for n in dates], [moments[n] for n in dates])
    time_of_day = bool(((clocks >= 0) & (clocks <= DAY)).all())
    column = replace(_spanning(column, clocks[dates]), date_order=order, last_year=last_year, zone=zone)
    return replace(column, time_of_day=time_of_day), findings + about_years + about_codes


def _with_serials(column: Column, distinct: Distinct) -> tuple[Column, list[Finding]]:
    """With the range and the placeholders by which `spelt_out` knows a spreadsheet's numbers for dates."""
    serials = serials_of(distinct)
    if not are_in_serial_range(serials, column.name):
        return column, []
    clocks, number = serial_clock(serials), serials[0]
    column = replace(_spanning(column, clocks), codes=tuple(placeholders(clocks, np.ones(len(clocks), int))))
    undo = {"data.keep": [column.name]}
    return column, [acted("serial_dates", column.name, undo=undo, number=number, day=date_text(clocks[0]))]


def _spanning(column: Column, clocks: Array) -> Column:
    return replace(column, minimum=float(clocks.min()), maximum=float(clocks.max())) if len(clocks) else column


def _with_placeholders(
    column: Column, clocks: Array, rows: NDArray[np.intp], real: tuple[str, ...]
) -> tuple[Column, list[Finding]]:
    codes = placeholders(clocks, rows)
    kept = replace(column, codes=tuple(moment.clock for moment in map(DateSpelling().moment, real) if moment))
    column = replace(column, codes=tuple(codes[~are_placeholders(kept, codes)].tolist()))
    found = are_placeholders(column, clocks)
    if not found.any():
        return column, []
    days = sorted({date_text(clock)[:10] for clock in clocks[found]})
    undo = {"data.not_missing": [f"{column.name}={day}" for day in (*real, *days)]}
    return column, [acted("missing_code", column.name, undo=undo, numbers=days, rows=int(rows[found].sum()))]


def _order_of(name: str, cells: list[Any]) -> str | None:
    """None if every cell shows its own."""
    plain = {cell: DateSpelling().moment(cell) for cell in cells}
    unsettled = [cell for cell in cells if not plain[cell] and looks_like_a_date(cell)]
    if not unsettled:
        return None
    orders = fitting_orders(unsettled)
    year_first = _clocks(unsettled, "ymd")
    if year_first and (not orders or np.ptp(year_first) < np.ptp(_clocks(unsettled, orders[0])) - 365 * DAY):
        raise UserError(
            f"Column {name!r} has dates such as {written(unsettled[0])!r}, where the year may be first. "
            "Set data.date_order to ymd, dmy or mdy."
        )
    if len(orders) == 2:
        doubtful = [cell for cell in unsettled if _clocks([cell], "dmy") != _clocks([cell], "mdy")] or unsettled
        raise UserError(
            f"Column {name!r} has dates such as {written(doubtful[0])!r}, where the day or the month may be first. "
            "Add data.date_order=dmy or data.date_order=mdy."
        )
    if not orders:  # the order that reads most, so that the message names a cell that is out of line
        return max(("dmy", "mdy"), key=lambda order: sum(bool(_clocks([cell], order)) for cell in unsettled))
    _refuse_swapped(name, [moment.clock for moment in plain.values() if moment], _clocks(unsettled, orders[0]))
    return orders[0]


def _clocks(cells: list[Any], order: str) -> list[float]:
    """Empty unless every cell is a date in this order."""
    clocks = []
    for cell in cells:
        moment = DateSpelling(order).moment(cell)
        if moment is None:
            return []
        clocks.append(moment.clock)
    return clocks


def _dates(clocks: list[float]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((np.array(clocks) // DAY).astype("datetime64[D]"))


def _refuse_swapped(name: str, converted: list[float], left_as_text: list[float]) -> None:
    """A spreadsheet of another country converts 01/02/2024 the wrong way round, and leaves 13/02/2024 as text."""
    if min(len(converted), len(left_as_text)) < _TO_TELL:
        return
    if _dates(converted).day.max() <= 12 < _dates(left_as_text).day.min():
        raise UserError(
            f"In column {name!r}, only the dates up to the 12th of a month are stored as dates, so a spreadsheet may "
            "have swapped their day and month. Import the original file again, with that column as text."
        )


def _century(name: str, cells: list[Any], moments: list[Moment], order: str | None) -> tuple[int, list[Finding]]:
    """Years of two digits are put into the hundred years in which they lie closest together."""
    earlier = DateSpelling(order, LAST_YEAR - 100)
    some = range(0, len(cells), 1 + len(cells) // 5000)
    short = [moments[n].clock for n in some if earlier.moment(cells[n]) != moments[n]]
    if not short:
        return LAST_YEAR, []
    years = np.unique(_dates(short).year)
    unused = np.diff(years, append=years[0] + 100)
    latest, room = int(years[unused.argmax()]), int(unused.max())
    first = latest + room - 100
    return latest + room // 2, [acted("two_digit_years", name, first=first, last=latest)]


def _zone(name: str, cells: list[Any], moments: list[Moment]) -> float | None:
    """The commonest, or its summer time: by that clock, a winter midnight is still on its own day."""
    zones = Counter(moment.zone for moment in moments if moment.zone is not None)
    if not zones:
        return None
    for cell, moment in zip(cells, moments, strict=True):
        if moment.zone is None and moment.clock % DAY:
            raise UserError(f"Column {name!r} has a time zone in some cells, but not in {written(cell)!r}. Add it.")
    if len(zones) > 2 and all(moment.clock % DAY < -(moment.zone or 0) for moment in moments):
        raise UserError(f"Column {name!r} has ranges of time, such as {written(cells[0])!r}. Keep only their starts.")
    commonest = zones.most_common(1)[0][0]
    return commonest + HOUR if commonest + HOUR in zones else commonest
