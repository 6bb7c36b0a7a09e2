"""How a whole column writes its dates: the order of day and month, the century, and the time zone."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.cells import Notation, written
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.date import moments_of
from deltasweep.portable.times import DAY, HOUR, LAST_YEAR, DateSpelling, Moment, day_and_clock, fitting_orders

_TO_TELL = 8  # cells, from which a pattern in them is no chance


def looks_like_a_date(cell: Any) -> bool:
    return any(DateSpelling(order).moment(cell) for order in (None, "dmy", "mdy", "ymd"))


def with_spelling(column: Column, written_cells: pd.Series, notation: Notation) -> tuple[Column, list[Finding]]:
    """Refuses a column with a cell that is no date, or that can be read in two ways."""
    name, distinct = column.name, column.distinct(written_cells, notation)
    cells = distinct.cells.tolist()
    days = dict.fromkeys(day_and_clock(written(cell))[0] for cell in cells)  # far fewer than there are time stamps
    order = notation.date_order or _order_of(name, list(days))
    moments = moments_of(name, distinct, written_cells.index, DateSpelling(order))
    last_year, findings = _century(name, cells, moments, order)
    time_of_day = all(0 <= moment.clock <= DAY for moment in moments)
    zone = _zone(name, cells, moments)
    return replace(column, date_order=order, last_year=last_year, zone=zone, time_of_day=time_of_day), findings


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
