"""Which columns hold durations, and whether 28:41 is minutes and seconds, hours and minutes, or a time of day."""

import re

import numpy as np

from deltasweep.data.columns.profile import RawColumn
from deltasweep.findings import Finding, note
from deltasweep.portable.times import DateSpelling, duration

_STOPWATCH = re.compile(r"-?\d+:\d\d(:\d\d)?([.,]\d+)?")
_TO_TELL = 8  # cells, from which a pattern in them is no chance

# These are searched for in a column's heading.
_HOURS = re.compile(r"\b(hours|hrs|hh? ?mm|worked|overtime|slept)\b")
_MINUTES = re.compile(r"\b(minutes|mins|min sec|seconds|secs|mm? ?ss|pace|lap)\b|\smin$")
_LENGTH = re.compile(r"\b(duration|elapsed|length|runtime)\b")
_TIME_OF_DAY = re.compile(r"\b(arriv\w*|depart\w*|start\w*|ends?|open\w*|clos\w*|wake|bed ?time|hour|of day|at)\b")


def duration_unit(raw: RawColumn, is_target: bool = False) -> str | None:
    """None if it holds no durations. In a column of minutes, 28:41 is minutes and seconds; in any other, hours.

    A feature that can be times of day is taken for them. A target can only be a number.
    """
    profile, cells = raw.profile, raw.profile.words
    if not profile.holds_durations_or_times():
        return None
    if not all(map(_STOPWATCH.fullmatch, cells)):
        return "days"
    short = [cell for cell in cells if cell.count(":") == 1]
    long = [cell for cell in cells if cell.count(":") == 2]
    if any(duration(cell) is None for cell in short) or (short and long and _continue_as_minutes(short, long)):
        return "minutes"  # the first is for 1:23.45

    fits_a_day = all(map(DateSpelling().moment, cells))
    is_named = _HOURS.search(raw.heading) or _MINUTES.search(raw.heading) or _LENGTH.search(raw.heading)
    if fits_a_day and not is_target and (not is_named or _TIME_OF_DAY.search(raw.heading)):
        return None
    if not short and not fits_a_day:
        return "days"
    if _HOURS.search(raw.heading) or (short and long):
        return "hours"
    if _MINUTES.search(raw.heading):
        return "minutes"
    if long:
        return "minutes" if _median(long, "hours") < 2 else "hours"
    is_a_time_sheet = len(short) >= _TO_TELL and all(cell.endswith(("0", "5")) for cell in short)
    return "hours" if is_a_time_sheet or _TIME_OF_DAY.search(raw.heading) else "minutes"


def _continue_as_minutes(short: list[str], long: list[str]) -> bool:
    """59:10 lies nearer to 1:02:03 as minutes, and 14:30 to 14:31:07 as hours. The two differ by a factor of 60."""
    return bool(_median(short, "hours") > _median(long, "hours") * 60**0.5)


def _median(cells: list[str], unit: str) -> float:
    return float(np.median([abs(duration(cell, unit) or 0) for cell in cells]))


def duration_findings(raw: RawColumn, unit: str) -> list[Finding]:
    """Where no cell shows what 28:41 means, the reading is spelt out."""
    are_short = all(cell.count(":") == 1 and cell[-3] == ":" for cell in raw.profile.words)
    return [note("short_durations" if are_short else "durations", raw.name, unit=unit)]


def time_of_day_findings(raw: RawColumn) -> list[Finding]:
    """Of a column that is read as times of day, though nothing says that it is."""
    is_open = raw.profile.holds_durations_or_times() and not _TIME_OF_DAY.search(raw.heading)
    return [note("times_of_day", raw.name)] if is_open and not raw.is_named_in("dates") else []
