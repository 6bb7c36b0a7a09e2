"""A column of dates or times."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.base import Aspect, Contrast, Kind, TrainingRows
from deltasweep.data.columns.curves import FittedCurve, curves_of, cycles_shown_by
from deltasweep.data.columns.date_spellings import looks_like_a_date, with_spelling
from deltasweep.data.columns.number import Number
from deltasweep.data.columns.profile import MANY, RawColumn, markers_for
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.date import (
    CYCLES,
    ELAPSED,
    Array,
    DateCoding,
    Span,
    aspect_name,
    clock_text,
    days_between,
    hour_text,
    place_in,
    span_name,
)
from deltasweep.portable.schema import Schema
from deltasweep.portable.times import DAY, HOUR
from deltasweep.settings import EncodeSettings

_SAMPLE = 200  # distinct cells by which a column is judged
_NEIGHBOURS = 4  # date columns on each side, to which the days are counted
_PLAIN = EncodeSettings(scaling="robust", clip=3)
_MOST_PERIODS = 12  # as subgroups
_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")  # such a date stands for an age, not for the row's time
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TEXTS: dict[str, Callable[[float], str]] = {
    "hour": hour_text,
    "weekday": lambda days: _WEEKDAYS[int(days)],
    "day of the month": lambda days: f"{days + 1:.0f}",
    "time of year": lambda days: f"{pd.Timestamp('2003-03-01') + pd.Timedelta(days=int(days)):%d %b}".lstrip("0"),
}


class Date(Kind[DateCoding]):
    key = "dates"
    holds_words = False

    @staticmethod
    def recognises(raw: RawColumn) -> bool:
        profile = raw.profile
        if profile.levels < 2 or profile.holds_durations():
            return False
        sample = profile.distinct.cells[:: 1 + profile.levels // _SAMPLE]
        if not profile.words:  # such as 20240131, which could be a code or an amount
            return profile.levels > MANY and all(map(looks_like_a_date, sample))
        return bool(np.mean([looks_like_a_date(cell) for cell in sample]) > 0.5)

    @staticmethod
    def learn(raw: RawColumn) -> tuple[Column | None, list[Finding]]:
        column = Column(raw.name, "date", (*markers_for(raw.name, raw.table, raw.settings), "NaT"))
        try:
            return with_spelling(column, raw.cells, raw.notation)
        except UserError as error:
            if raw.is_named_in("dates"):
                raise
            return None, [acted("column_left_out", raw.name, reason="unreadable_dates", error=str(error))]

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
        """This column with each of its neighbours among the dates, in the table's order."""
        alike = self.column.kind, self.column.time_of_day
        names = [column.name for column in schema.columns if (column.kind, column.time_of_day) == alike]
        place = names.index(self.column.name)
        earlier, later = names[:place][-_NEIGHBOURS:], names[place + 1 :][:_NEIGHBOURS]
        return [(other, names[place]) for other in earlier] + [(names[place], other) for other in later]

    @property
    def _zone(self) -> float:
        return self.column.zone or 0.0

    def _clock(self, features: pd.DataFrame) -> pd.Series:
        return features[self.column.name] + self._zone

    def summary(self, known: pd.Series) -> dict[str, Any]:
        return {"earliest": self.text(known.min()), "latest": self.text(known.max())}

    def describe(self, known: pd.Series) -> str:
        return "{earliest} to {latest}".format(**self.summary(known))

    def text(self, value: float) -> str:
        return clock_text(self.column, value)

    def typical(self, coding: DateCoding, shares: Array) -> pd.Series:
        elapsed = coding.spans[0]
        seconds = DAY * _as_number(elapsed).typical(elapsed.coding, shares)
        if "hour" in coding.cycles:
            return seconds
        return ((seconds + self._zone) / DAY).round() * DAY - self._zone

    def typical_beside(self, coding: DateCoding, shares: Array, made: dict[str, pd.Series]) -> pd.Series:
        """A date that follows another closely, as a discharge does an admission, stays close to it."""
        spans = [span for span in coding.spans[1:] if span.start in made]
        nearest = min([coding.spans[0], *spans], key=lambda span: span.coding.scale)
        if nearest.start is None:
            return self.typical(coding, shares)
        days = _as_number(nearest).typical(nearest.coding, shares)
        return made[nearest.start] + DAY * (days if "hour" in coding.cycles else days.round())

    def contrasts(self, coding: DateCoding) -> Iterator[Contrast]:
        yield Contrast(coding.column, "a later date", "", np.full(coding.width, np.nan), "a date has no single slope")

    def grid(self, known: pd.Series, points: int) -> pd.Series:
        """None: the report shows its aspects instead."""
        return known.iloc[:0]

    def aspects(self, schema: Schema, features: pd.DataFrame) -> list[Aspect]:
        name, clock, pairs = self.column.name, self._clock(features), self._pairs(schema)
        aspects = []
        if not self.column.time_of_day:
            move = partial(_moved, name, {name, *(other for pair in pairs for other in pair)})
            moves_on = not _BIRTH.search(name)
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
        return self.text(seconds)[: 10 if is_long else 16]

    def _at_hours(self, features: pd.DataFrame, hours: pd.Series) -> pd.DataFrame:
        midnights = self._clock(features) // DAY * DAY - self._zone
        values = midnights.fillna(0 if self.column.time_of_day else np.nan) + hours * HOUR
        return features.assign(**{self.column.name: values.fillna(features[self.column.name])})

    def example(self) -> str | None:
        return None if self.column.median is None else self.text(self.column.median)

    def shown(self, values: pd.Series) -> pd.Series:
        return values.map(self.text, na_action="ignore")

    def for_subgroups(self, values: pd.Series) -> pd.Series:
        """Days, or months or years where those would be too many. For a time of day, hours."""
        texts = self.shown(values).astype(object)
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


def _as_number(span: Span) -> Number:
    return Number(span.as_column())


def _moved(name: str, together: set[str], features: pd.DataFrame, seconds: pd.Series) -> pd.DataFrame:
    """A row's dates move by whole weeks, and all together, so that its hours, weekdays and spans stay."""
    weeks: NDArray[Any] = ((seconds - features[name]) / (7 * DAY)).round().fillna(0)
    moved = {other: features[other] + weeks * 7 * DAY for other in together}
    return features.assign(**moved | {name: moved[name].fillna(seconds).where(seconds.notna())})


def _apart(start: str, end: str, features: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    return features.assign(**{end: (features[start] + DAY * days).fillna(features[end])})
