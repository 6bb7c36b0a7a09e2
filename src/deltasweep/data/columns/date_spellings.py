"""Dates that are not what they seem: months in other languages, a spreadsheet's serial numbers, and placeholders."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.columns.profile import RawColumn
from deltasweep.portable.cells import Distinct, written
from deltasweep.portable.times import DAY, MONTHS, NEAR, YEAR, DateSpelling, in_english, serial_clock, unaccented

Array = NDArray[np.float64]
# Such a date stands for an age, not for the row's time.
BIRTH = re.compile(r"(?i)birth|born|geb(urt|oren|oorte)|naissance|nacimiento|nasci|生年|出生|(^|[\W_])dob($|[\W_])")
_SAMPLE = 200  # distinct cells by which a column is judged
_SHORT_NUMBER = re.compile(r"-?[0-9]{1,7}(\.[0-9]+)?")

_LOCALES = "bg ca cs da de de_AT el es es_PE et fi fr hr hu id it lt lv ms nb nl pl pt ro ru sk sl sv tr uk"
_WORD = r"[^\W\d_]"
_WITH_A_MONTH = re.compile(  # loading the languages takes a while, so only such cells are worth it
    rf"\b\d\d?\W+(\w\w?\W+)?{_WORD}{{3,}}\W+(\w+ )?(\d\d|\d{{4}})\b|^{_WORD}{{3,}}\W+(\w+ )?\d{{4}}$|^\d{{4}}\. {_WORD}"
)

# These are searched for in a column's heading.
_DATE = re.compile(r"(?<!to )\b(\w*datum|(birth|start|end)?date|datetime|timestamp|fecha|dob|born|birthday|dt)\b")
_EVENT = re.compile(
    r"^(day|week|month|when|start|end|data|dia|día|jour|tag)$|ed (on|at)$|^(admitted|discharged|enrolled|opened|closed|"
    r"created|updated|joined|hired|started|ended|signed|signup|registered|diagnosed|admission|discharge|expiry)$"
)
_QUANTITY = re.compile(r"\b(amount|price|cost|salary|income|sales|revenue|balance|total|count|days|id|zip|code)\b")
_1970, _2000, _2040, _2100 = 25_569, 36_526, 51_136, 73_051  # as a spreadsheet counts days

# The ends of the calendar in databases, spreadsheets and programs, and what people type for "never".
_NO_DATES = (
    "0001-01-01 1000-01-01 1111-11-11 1582-10-14 1601-01-01 1753-01-01 1800-01-01 1900-01-01 2079-06-06 2099-01-01 "
    "2099-12-31 2199-12-31 2262-04-11 2999-01-01 2999-12-31 4712-12-31 8888-08-08 9999-01-01 9999-09-09 9999-12-31"
)
_EPOCHS = "1901-01-01 1904-01-01 1960-01-01 1970-01-01"  # a new row may mean these, unless training shows otherwise
_NEVER = 1000 * YEAR  # after 1970
_PILE = 3  # rows
ZERO_DATES = ("0000-00-00", "0000-00-00 00:00:00", "1900-01-00", "00.01.1900", "00/01/1900", "1/0/1900")


def looks_like_a_date(cell: Any) -> bool:
    if _SHORT_NUMBER.fullmatch(str(cell)):  # as most cells are, and found quickly
        return False
    return any(DateSpelling(order).moment(cell) for order in (None, "dmy", "mdy", "ymd"))


def sample_of(distinct: Distinct) -> list[Any]:
    return list(distinct.cells[:: 1 + len(distinct.cells) // _SAMPLE].tolist())


def date_words(cells: Sequence[Any]) -> dict[str, str]:
    """Those of the language that makes dates of the most cells. Of several, those on which they do not differ."""
    wordy = [cell for cell in map(written, cells) if len(cell) < 60 and _WITH_A_MONTH.search(cell)]
    if len(wordy) * 2 <= len(cells) or all(map(looks_like_a_date, wordy)):
        return {}
    languages = [{}, *map(_words_of, _LOCALES.split())]
    dates = [sum(looks_like_a_date(in_english(cell, words)) for cell in wordy) for words in languages]
    if dates[0] == max(dates):
        return {}
    best = [words for words, found in zip(languages, dates, strict=True) if found == max(dates)]
    every = {word: month for words in best for word, month in words.items()}
    return {word: month for word, month in every.items() if all(words.get(word, month) == month for words in best)}


@cache
def _words_of(code: str) -> dict[str, str]:
    """Each name of a month, with the English one. A weekday, or the "de" of 1 de mayo, stands for nothing."""
    from babel import Locale

    def words_in(text: str) -> list[str]:
        return re.findall(f"{_WORD}+", unaccented(text))

    locale = Locale.parse(code)
    forms = [(context, width) for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    fillers = [day for context, width in forms for day in locale.days[context][width].values()]
    fillers += re.findall("'(.+?)'", locale.date_formats["full"].pattern + locale.date_formats["long"].pattern)
    names = [(words_in(name)[-1], n) for context, width in forms for n, name in locale.months[context][width].items()]
    names += [(name[:3], n) for name, n in names if all(m == n for other, m in names if other[:3] == name[:3])]
    names += [("mrz", 3)] if locale.language == "de" else []  # as Windows shortens it
    return dict.fromkeys(words_in(" ".join(fillers)), "") | {name: MONTHS[n - 1] for name, n in names}


def serials_of(distinct: Distinct) -> Array:
    """The numbers that may count a spreadsheet's days, without those that it makes of placeholders."""
    numbers = distinct.numbers
    return np.asarray(numbers[(numbers > 2) & (numbers < 1e7) & (serial_clock(numbers) < _NEVER)])


def are_in_serial_range(serials: Array, name: str) -> bool:
    """SAS, Stata and R count from 1960 or 1970, so their numbers for our times are smaller."""
    if not len(serials) or serials.max() > _2100:
        return False
    return bool((serials.max() if BIRTH.search(name) else serials.min()) >= _1970)


def holds_serials(raw: RawColumn) -> bool:
    """Beyond doubt: by its name and its range, or because none of its many days is a Saturday or a Sunday."""
    if raw.profile.numbers.max(initial=0) < _1970:
        return False
    distinct, serials = raw.profile.distinct, serials_of(raw.profile.distinct)
    if not are_in_serial_range(serials, raw.name) or distinct.amounts or _QUANTITY.search(raw.heading):
        return False
    if (distinct.numbers < 0).any() or (distinct.numbers >= 1e7).any() or not raw.profile.is_numeric():
        return False
    are_working_days = len(serials) > 60 and bool((serials % 7 >= 2).all())
    is_recent = serials.min() >= _2000 and serials.max() <= _2040
    return bool(_DATE.search(raw.heading) or (is_recent and (_EVENT.search(raw.heading) or are_working_days)))


def placeholders(clocks: Array, rows: NDArray[np.intp]) -> Array:
    """The dates that stand for none in this column, since they lie far from all others. `rows` has each clock's."""
    usual, epochs = (np.array(dates.split(), "datetime64[s]").astype(np.float64) for dates in (_NO_DATES, _EPOCHS))
    never = clocks[clocks > _NEVER] // DAY * DAY
    codes = np.unique(np.concatenate([usual, epochs, never[:10]]))
    is_code = np.abs(codes[:, None] - clocks) < NEAR
    others = np.sort(clocks[~is_code.any(0)])
    if not len(others):
        return others
    its_rows = is_code @ rows
    distances = np.maximum(others[0] - codes, codes - others[-1])
    is_apart = distances > max(10 * YEAR, 2 * np.diff(others).max(initial=0))
    is_far = is_apart & ((its_rows >= _PILE) | (distances > np.ptp(others) / 4))
    return np.asarray(codes[is_far & ((its_rows > 0) | ~np.isin(codes, epochs))])
