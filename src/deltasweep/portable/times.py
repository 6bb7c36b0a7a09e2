"""Cells as dates and as durations, whether they arrive typed or in one of the usual spellings.

The patterns here are those for which pandas 3.1 gives a wrong value without an error:

    cell                  asked for   pandas gives
    02/13/2024            day first   13 February, so a column in two orders would pass
    2024/01/02            day first   1 February
    17/05/60                          2060: its century moves with today's date
    14:30                             that time today
    14:30 GMT+2                       the zone -02:00
    may, 3-4, 31 Jan                  a day in the year 1
    PT1.5H, P1.5D, P1M    a duration  5 hours, 5 days, 1 minute

Where no one format is given, it also takes seven times as long: 110 microseconds for 01/31/2024 02:30 PM.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cells import plain_text, written

MINUTE, HOUR, DAY = 60, 3600, 86400  # in seconds
YEAR = 365.25 * DAY
NEAR = 3 * DAY  # to a placeholder, whatever the time of day, the zone, or the program that wrote it
EPOCH = datetime(1970, 1, 1)
LAST_YEAR = 2049  # a year of two digits is at most this one

# fmt: off
MONTHS = ["january", "february", "march", "april", "may", "june",
          "july", "august", "september", "october", "november", "december"]
# fmt: on
_MONTH_OF = {name[:length]: n for n, name in enumerate(MONTHS, 1) for length in (3, 4, len(name))}
_CLOCK = re.compile(
    r"(?:^|t|,? (?:at )?|(?<=[a-z]\d{4}):)"  # the last is SAS's 31jan2024:14:30:00
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?$"
)
_DECORATION = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th)\b(?: of)?")
_ONLY_FIELDS = re.compile(r"[0-9a-z]+(?:(?:[-/.,年月] ?| )[0-9a-z]+){0,2}[.月日]?")
_FIELD = re.compile(r"[0-9]+|[a-z]+")
_ISO = re.compile(r"\d{4}-\d\d-.*|(19|20)\d{6}(T\d{6}Z?)?|99991231")  # other numbers of eight digits are no dates
_YEAR_AFTER_CLOCK = re.compile(r"(\d\d:\d\d:\d\d(?: utc| gmt| [+-]\d{4})?) (\d{4})$")  # as C and Unix write it
_QUARTER = re.compile(r"(18|19|20)\d\d[- ]?[Qq][1-4]")
_RANGE_OF_TIMES = re.compile(r"\d\d?:\d\d ?-\d\d?(:\d\d)?")  # such as 09:00-12:00, which names no zone
_WESTMOST, _EASTMOST = -12 * HOUR, 14 * HOUR  # of the zones


class Moment(NamedTuple):
    clock: float  # seconds from the start of 1970 to the date and time as they are written
    zone: float | None = None  # seconds by which that clock is ahead of UTC, if the cell says so


@dataclass(frozen=True)
class DateSpelling:
    """What a cell such as 01/02/03 does not say about itself."""

    order: str | None = None  # dmy, mdy or ymd; with None, such a cell is no date
    last_year: int = LAST_YEAR

    def moment(self, cell: Any) -> Moment | None:
        """None if the cell is no date. A time of day by itself falls on the first day of 1970."""
        text = written(cell)
        found = None if _RANGE_OF_TIMES.fullmatch(text) else self._read(text)
        return found if found and _WESTMOST <= (found.zone or 0) <= _EASTMOST else None

    def _read(self, text: str) -> Moment | None:
        with suppress(ValueError):
            if _ISO.fullmatch(text.upper()):
                return _of_datetime(datetime.fromisoformat(text.upper()))
            if _QUARTER.fullmatch(text):
                return _of_datetime(pd.Period(text.replace(" ", "")).to_timestamp())
        day, clock = day_and_clock(text)
        midnight = _midnight(day, self.order, self.last_year) if day else 0.0
        if midnight is None or not text:
            return None
        return _at(clock, midnight) if clock else Moment(midnight)


def unaccented(text: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))


def in_english(cell: Any, words: Mapping[str, str]) -> Any:
    """`words` has the English for each month's name, and nothing for the words that can be left out."""
    if not words or not isinstance(cell, str):
        return cell
    text = re.sub(r"(?<=\d)(er|o)\b", "", unaccented(cell))  # the first, as in 1er mai
    text = re.sub(r"([^\W\d_]+)[.'’]?", lambda word: words.get(word[1], word[0]), text)  # noqa: RUF001
    return " ".join(text.split()).strip(", ")


def serial_clock(days: Any) -> Any:
    """A spreadsheet counts days from the end of 1899."""
    return np.round((days - 25_569) * DAY)


def day_and_clock(text: str) -> tuple[str, re.Match[str] | None]:
    text = _YEAR_AFTER_CLOCK.sub(r"\2 \1", text.lower())
    clock = _CLOCK.search(text)
    return text[: clock.start()] if clock else text, clock


def fitting_orders(cells: Sequence[Any]) -> list[str]:
    """Of day first and month first, those in which all these cells are dates."""
    return [order for order in ("dmy", "mdy") if all(map(DateSpelling(order).moment, cells))]


def _of_datetime(typed: datetime) -> Moment:
    ahead = typed.utcoffset()
    clock = (typed.replace(tzinfo=None) - EPOCH).total_seconds()
    return Moment(clock, None if ahead is None else ahead.total_seconds())


def _at(clock: re.Match[str], midnight: float) -> Moment | None:
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    second = float((clock["second"] or "0").replace(",", "."))
    if hour > (12 if clock["half"] else 24) or (hour == 24 and minute + second):
        return None
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = None
    if clock["zone"]:
        ahead = HOUR * int(clock["zone_hours"] or 0) + MINUTE * int(clock["zone_minutes"] or 0)
        zone = -ahead if clock["sign"] == "-" else ahead
    return Moment(midnight + HOUR * hour + MINUTE * minute + second, zone)


@lru_cache(maxsize=2**16)  # many time stamps share a day
def _midnight(day: str, order: str | None, last_year: int) -> float | None:
    day = _DECORATION.sub("", day)
    fields = _FIELD.findall(day) if _ONLY_FIELDS.fullmatch(day) else []
    places = _order_of(fields, day, order)
    if not places:
        return None
    named = dict(zip(places, fields, strict=True))
    try:
        year = int(named["y"])
        if len(named["y"]) == 2:
            year = last_year - (last_year - year) % 100
        month = _MONTH_OF.get(named["m"]) or int(named["m"])
        return _of_datetime(datetime(year, month, int(named.get("d", 1)))).clock
    except (ValueError, OverflowError):
        return None


def _order_of(fields: list[str], day: str, given: str | None) -> str | None:
    """Which field is the year, the month and the day, where the cell shows it, and else the given order."""
    is_year = [len(field) == 4 and field.isdigit() for field in fields]
    is_word = [field.isalpha() for field in fields]
    if len(fields) == 2:
        if ("." in day and not any(is_word)) or not re.search(r"\b(18|19|20)\d\d", day):  # a number, or a code
            return None
        return {(True, False): "ym", (False, True): "my"}.get((is_year[0], is_year[1]))
    if len(fields) != 3:
        return None
    if is_year[0]:
        return "ymd"
    if given == "ymd":
        return "ymd" if len(fields[0]) == 2 and not is_year[2] else None
    if len(fields[2]) not in (2, 4):
        return None
    if any(is_word):
        return "mdy" if is_word[0] else "dmy"
    return given


def date_text(clock: float) -> str:
    """Year first, and with no more of the time than there is."""
    text = str(np.datetime64(int(clock), "s")).replace("T", " ")
    return text.removesuffix(":00").removesuffix(" 00:00")


_AMOUNT = r"\d+(?:\.\d+)?"
_DURATIONS = (
    re.compile(  # as pandas, Python and R write one: -1 days +22:00:00 is two hours below 0
        rf"(?P<days>-?{_AMOUNT}) days?(?:,? \+?(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>{_AMOUNT}))?"
    ),
    re.compile(rf"(?P<minus>-)?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>{_AMOUNT}))?"),
    re.compile(  # ISO 8601, as in JSON
        rf"(?P<minus>-)?p(?=.)(?:(?P<weeks>{_AMOUNT})w)?(?:(?P<days>-?{_AMOUNT})d)?"
        rf"(?:t(?=\d)(?:(?P<hours>{_AMOUNT})h)?(?:(?P<minutes>{_AMOUNT})m)?(?:(?P<seconds>{_AMOUNT})s)?)?"
    ),
)
_MINUTES_AND_SECONDS = re.compile(r"(?P<minus>-)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:\.\d+)?)")
SECONDS_IN = {"weeks": 7 * DAY, "days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1}


def duration(cell: Any, unit: str = "days") -> float | None:
    """In that unit, or None if the cell is no duration. 28:41 is hours and minutes, unless the unit is minutes."""
    if isinstance(cell, timedelta | np.timedelta64):
        return float(pd.Timedelta(cell).total_seconds()) / SECONDS_IN[unit]
    text = re.sub(r"(?<=:\d\d),(?=\d)", ".", plain_text(str(cell)))
    if unit == "minutes" and (found := _MINUTES_AND_SECONDS.fullmatch(text)):
        minutes = int(found["minutes"]) + float(found["seconds"]) / MINUTE
        return -minutes if found["minus"] else minutes
    for spelling in _DURATIONS:
        if found := spelling.fullmatch(text):
            parts = found.groupdict()
            seconds = sum(float(parts.get(name) or 0) * length for name, length in SECONDS_IN.items())
            return (-seconds if parts.get("minus") else seconds) / SECONDS_IN[unit]
    return None
