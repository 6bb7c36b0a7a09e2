"""The files of Stata, SPSS and SAS, and the value labels that stand for their codes."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import pandas as pd
from pandas.io.sas.sas_constants import sas_date_formats, sas_datetime_formats

from deltasweep.data.formats import format_of
from deltasweep.data.reading.grid import Grid, ValueLabels, typed_grid
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, warning
from deltasweep.portable.cells import Notation, key_of, written
from deltasweep.portable.levels import TRUTH
from deltasweep.portable.times import DAY

_YES_OR_NO = TRUTH.keys() - {"1", "0"}
_TRANSPORT_RECORD = 80  # bytes
_TRANSPORT_TABLE = b"HEADER RECORD*******MEMB"  # begins each table, in versions 5 and 8

# Both programs store a time as a number, and only its display format says what that counts.
_SPSS_START, _SAS_START = pd.Timestamp("1582-10-14"), pd.Timestamp("1960-01-01")
_SPSS_DATES = ("DATE", "ADATE", "EDATE", "JDATE", "SDATE", "QYR", "MOYR", "WKYR", "DATETIME", "YMDHMS")
_SAS_DATES = (*sas_date_formats, "IS8601DA")
_SAS_DATETIMES = (*sas_datetime_formats, "IS8601DT")
_CLOCKS = ("TIME", "HHMM", "TIMEAMPM", "IS8601TM", "E8601TM", "B8601TM")  # times of day, or else durations
_DURATIONS = ("DTIME", "MTIME", "MMSS", "HOUR")


def read_statistical(name: str, content: bytes, encoding: str) -> Grid:
    import pyreadstat  # slow to import

    labels = {}
    match format_of(name):
        case "stata":  # pandas knows more of Stata's dates, but does not say which labels are whose
            frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
            labels = pyreadstat.read_dta(io.BytesIO(content), metadataonly=True)[1].variable_value_labels
        case "spss":
            frame, about = pyreadstat.read_sav(io.BytesIO(content), disable_datetime_conversion=True)
            frame = _with_times(frame, about.original_variable_types, _spss_dates)
            labels = about.variable_value_labels
        case _:
            frame = _read_sas(name, content, encoding)
    by_place = {place: labels[column] for place, column in enumerate(frame.columns) if labels.get(column)}
    orders = {place: _by_code(its_labels) for place, its_labels in by_place.items()}
    return replace(typed_grid(name, frame), value_labels=by_place, orders=orders)


def _by_code(labels: ValueLabels) -> list[str]:
    """Stata names its missing values by letters, which come last."""
    return [labels[code] for code in sorted(labels, key=lambda code: (isinstance(code, str), code))]


def _read_sas(name: str, content: bytes, encoding: str) -> pd.DataFrame:
    try:
        if format_of(name) == "sas":
            return pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding=encoding)
        return _read_transport(name, content, codecs.lookup(encoding).name)
    except UnicodeError:
        raise UserError(f"The text in {name} is not {encoding}. Name its encoding: data.encoding=cp1252.") from None


def _read_transport(name: str, content: bytes, encoding: str) -> pd.DataFrame:
    """Not by pandas, which takes blank text in the last rows for padding, and so loses them."""
    import pyreadstat

    if content.count(_TRANSPORT_TABLE) > 1:
        raise UserError(f"{name} holds {content.count(_TRANSPORT_TABLE)} SAS tables. Export one to a file of its own.")
    if len(content) % _TRANSPORT_RECORD:
        raise ValueError("it ends in the middle of a record")
    # Told that the text is UTF-8, ReadStat drops a last letter that is not. Told nothing, it refuses the file.
    named = None if encoding == "utf-8" else encoding
    frame, about = pyreadstat.read_xport(io.BytesIO(content), encoding=named, disable_datetime_conversion=True)
    return _with_times(frame, about.original_variable_types, _sas_dates)


def _with_times(
    frame: pd.DataFrame, formats: Mapping[str, str | None], as_dates: Callable[[pd.Series, str], pd.Series]
) -> pd.DataFrame:
    """pyreadstat's own conversion drops a duration's days, and knows only some formats of dates."""
    for name, numbers in frame.select_dtypes("number").items():
        shown_as = re.sub(r"[\d.]+$", "", formats[name] or "").upper()  # without its width
        if shown_as == "TOD" or (shown_as in _CLOCKS and numbers.dropna().between(0, DAY, "left").all()):
            frame[name] = (_SAS_START + _as_durations(numbers)).dt.time
        elif shown_as in (*_CLOCKS, *_DURATIONS):
            frame[name] = _as_durations(numbers)
        else:
            frame[name] = as_dates(numbers, shown_as)
    return frame


def _spss_dates(numbers: pd.Series, shown_as: str) -> pd.Series:
    return _SPSS_START + _as_durations(numbers) if shown_as in _SPSS_DATES else numbers


def _sas_dates(numbers: pd.Series, shown_as: str) -> pd.Series:
    if shown_as in _SAS_DATES:
        return _SAS_START + _as_durations(numbers // 1 * DAY)
    return _SAS_START + _as_durations(numbers) if shown_as in _SAS_DATETIMES else numbers


def _as_durations(seconds: pd.Series) -> pd.Series:
    """In milliseconds, since nanoseconds reach no further than 292 years."""
    return (1000 * seconds).round().astype("timedelta64[ms]")


def with_labels(
    codes: pd.Series, labels: ValueLabels, known: Collection[str] | None
) -> tuple[pd.Series, list[Finding]]:
    """The column as its labels or as its codes, and a finding where that was a choice.

    `known` has the categories that a model knows in this column. A few new rows are then read as training was.
    """
    words = codes.map(labels)
    used = {code: labels[code] for code in sorted(codes[words.notna()].unique())}
    if not used:
        return codes, []
    as_labels = words.astype(object).where(words.notna(), codes.astype(object))
    if known is not None:
        levels = set(map(key_of, known))
        if levels & _YES_OR_NO:  # the code 1 may be labelled No, and would itself be read as yes
            levels |= _YES_OR_NO
        is_known = levels.intersection(map(key_of, labels.values()))
        are_numbers = all(Notation().number(label) is not None for label in labels.values())
        return as_labels if is_known or are_numbers else codes, []

    name = str(codes.name)
    most_have_one = len(used) * 2 > codes.nunique() and words.count() * 2 > codes.count()
    if not most_have_one:
        cells = [[label, written(code)] for code, label in used.items()]
        fix = {"data.missing": [f"{name}={written(max(used))}"]}
        return codes, [warning("unused_value_labels", name, fix=fix, cells=cells)]
    shared = [label for label, times in Counter(used.values()).items() if times > 1]
    return as_labels, [acted("shared_value_label", name, cells=shared)] if shared else []
