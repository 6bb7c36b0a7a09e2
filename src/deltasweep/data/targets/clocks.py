"""How long a row was followed, as people record it: in one column or several, as a number or as two dates."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.columns.date import Date, with_spelling
from deltasweep.data.columns.date_spellings import ZERO_DATES, looks_like_a_date
from deltasweep.data.columns.durations import duration_unit
from deltasweep.data.columns.number import read_numbers
from deltasweep.data.columns.profile import RawColumn, as_numbers
from deltasweep.data.reading.table import Table
from deltasweep.data.targets.endings import name_in_words
from deltasweep.errors import Stopped, UserError
from deltasweep.portable.cells import Notation, plain_text
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.date import DateCoding
from deltasweep.portable.times import DAY
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, joined, override

Array = NDArray[np.float64]
_UNITS = {
    "hours": r"hours?|hrs?",
    "days": r"days?",
    "weeks": r"weeks?|wks?",
    "months": r"months?|mos",
    "years": r"years?|yrs?",
}
TIME_NAME = re.compile(rf"\b({'|'.join(_UNITS.values())}|\w*time|duration|survival|follow)\b")
_LAST_SEEN = re.compile(r"\b(last|follow|followup|fu|contact|seen|cens\w*|cutoff|death|end)\b")
_SAMPLE = 50  # different cells by which a column is judged
_BY_CHANCE = 0.001


def holds_dates(name: str, table: Table, settings: DataSettings, notation: Notation) -> bool:
    raw = RawColumn(name, table, settings, notation)
    sample = raw.profile.distinct.cells[:_SAMPLE]
    if not len(sample) or duration_unit(raw):
        return False
    return Date.recognises(raw) or bool(np.mean(list(map(looks_like_a_date, sample))) > 0.99)


def find_clocks(
    names: Sequence[str], table: Table, settings: DataSettings, notation: Notation, trained: Sequence[Column] = ()
) -> dict[str, Column]:
    """Each is a column of numbers or of dates. New ones of dates are judged together, so that all have one order."""
    known = {plain_text(column.name): column for column in trained if column.kind != "category"}
    columns, dates = {}, []
    raws = [RawColumn(name, table, settings, notation) for name in names]
    units = ["days" if holds_dates(raw.name, table, settings, notation) else duration_unit(raw) for raw in raws]
    unit = trained[0].unit if trained else "days" if "days" in units else next(filter(None, units), "")  # one for all
    for name in names:
        columns[name] = new = replace(as_numbers(name, table, settings), durations=True, unit=unit)
        if old := known.get(plain_text(name)):
            columns[name] = replace(old, name=name, markers=old.markers + new.markers)
        elif holds_dates(name, table, settings, notation):
            dates.append(name)
        elif trained:  # the model's time, under another name
            columns[name] = replace(new, markers=trained[0].markers + new.markers)
    if dates:
        markers = tuple(marker for name in dates for marker in columns[name].markers)
        cells = pd.concat([table.cells[name].astype(object) for name in dates])
        spelt, _ = with_spelling(Column(" or ".join(dates), "date", (*markers, "NaT", *ZERO_DATES)), cells, notation)
        columns |= {name: replace(spelt, name=name) for name in dates}
    return columns


def read_clock(table: Table, column: Column, since: Column | None, notation: Notation, settings: DataSettings) -> Array:
    """From the start of follow-up; of dates, in days. Beside a start date, a number counts from it already."""

    def read(column: Column) -> Array:
        if column.kind == "date":
            return DateCoding.read(column, table.cells[column.name], notation) / DAY
        return read_numbers(table, column, notation, settings)

    return (read(column) - read(since)).round(9) if since and since.kind == column.kind else read(column)


def event_column_first(times: Array, events: Array) -> list[int]:
    """An order of the columns of `times`. That of the event is the one that the censored rows leave empty."""
    order: list[int] = np.argsort(np.isfinite(times[events == 0]).sum(0), kind="stable").tolist()
    return order


def one_time(times: Array, events: Array) -> Array:
    """An event takes the first of its row's times that is filled, and a censored row the last."""
    ordered = np.where(events[:, None] == 0, times[:, ::-1], times)
    return np.asarray(ordered[np.arange(len(times)), np.isfinite(ordered).argmax(1)])


def unit_of(ends: Sequence[Column], table: Table, settings: DataSettings, notation: Notation) -> str:
    """Empty unless the cells or the names tell it."""
    units = set()
    for column in ends:
        if column.kind == "date" or duration_unit(RawColumn(column.name, table, settings, notation)):
            units.add(column.unit or "days")
        else:
            words = name_in_words(column.name)
            units |= {unit for unit, spellings in _UNITS.items() if re.search(rf"\b({spellings})\b", words)}
    if len(units) > 1 and len(ends) > 1:
        raise UserError(f"The columns of data.target seem to be in {joined(sorted(units))}. Give all in one unit.")
    return units.pop() if len(units) == 1 else ""


def needs_a_start(date: Column, table: Table, settings: DataSettings, notation: Notation) -> UserError:
    """It offers the other columns of dates that come before this one, the nearest first."""
    cause = f"{date.name!r} holds dates, so data.since must name the date on which each row's follow-up began."
    lengths = {}
    for name in table.cells.columns.drop(date.name):
        if holds_dates(name, table, settings, notation):
            clocks = find_clocks([date.name, name], table, settings, notation)
            days = read_clock(table, clocks[date.name], clocks[name], notation, settings)
            if (days > 0).sum() > 10 * (days < 0).sum():
                lengths[name] = np.nanmedian(days)
    if not lengths:
        return UserError(f"{cause} Add that column to the table, or set data.target to the length of follow-up.")
    return Stopped(cause, *({"data.since": name} for name in sorted(lengths, key=lengths.__getitem__)[:3]))


def refuse_selective_gaps(
    names: list[str], is_missing: NDArray[np.bool_], events: Array, table: Table, settings: DataSettings
) -> None:
    """Rows without a time may be left out only if that has nothing to do with how they ended."""
    counts = np.array([[(gaps & (events == side)).sum() for gaps in (is_missing, ~is_missing)] for side in (0, 1)])
    if not counts[:, 0].any() or not counts.sum(1).all() or not counts[:, 1].any():
        return
    from scipy.stats import fisher_exact  # slow to import

    if fisher_exact(counts).pvalue > _BY_CHANCE and (counts[:, 1].all() or counts[:, 0].sum() < 5):
        return
    cause = (
        f"The time is missing for {counts[0, 0]:,} of {count(counts[0].sum(), 'censored row')} and for "
        f"{counts[1, 0]:,} of {count(counts[1].sum(), 'event')}. Without those rows, every risk would be wrong."
    )
    if others := _filled_there(names, is_missing & ~np.isnan(events), table, settings):
        cause += f" Their time may be in {others[0]!r}, and data.target takes a list."
        raise Stopped(cause, *({"data.target": [*names, other]} for other in others[:3]))
    raise UserError(
        f"{cause} Fill in when each was last seen, or name a column that says so in a list, as in "
        f"{override('data.target', [*names, 'last_seen'])}. If that is not known, take them out of the table."
    )


def _filled_there(names: list[str], rows: NDArray[np.bool_], table: Table, settings: DataSettings) -> list[str]:
    """The columns that may hold these rows' times: filled only for them, or named like a last contact."""
    found = {}
    for name in table.cells.columns.drop([*names, *filter(None, [settings.since, settings.entry])], errors="ignore"):
        cells = as_numbers(name, table, settings).distinct(table.cells[name], Notation())
        is_filled = cells.codes >= 0
        has_digits = all(re.search(r"\d", str(cell)) for cell in cells.cells[:_SAMPLE])
        if has_digits and is_filled[rows].mean() > 0.5 and (len(cells.cells) > 2 or looks_like_a_date(cells.cells[0])):
            only_there = is_filled[rows].mean() - is_filled[~rows].mean()
            found[name] = only_there + bool(_LAST_SEEN.search(name_in_words(name)))
    return sorted((name for name in found if found[name] > 0.5), key=found.__getitem__, reverse=True)
