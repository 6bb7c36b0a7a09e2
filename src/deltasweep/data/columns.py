"""What each column is: numbers, categories, or something that a model should not learn from."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deltasweep.data.reading.table import UNNAMED, Table
from deltasweep.errors import UserError
from deltasweep.overrides import override
from deltasweep.portable.cells import Distinct, Notation, fold, key_of
from deltasweep.portable.schema import Column
from deltasweep.settings import DataSettings

_MANY = 20  # distinct values
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id([\W_]|$)|(uuid|mrn|serial|nbr)$)|^(row[\W_]?)?(index|idx)$"
    r"|(patient|subject|person|customer|client|user|member|employee|record|case|order|account)[\W_]?"
    r"(id|no\.?|nr\.?|number)$)|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(r"(?i)(id|no\.?|nr\.?|number|num|key|code|#)$")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][a-z]{3,9}\.?[- ]\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4}|\d{4}-[01]\d|\d\d?:\d\d(:\d\d)?|-?\d+ days?,? \+?\d\d?:.*)([ t]\d\d?:.*)?"
)
_OPEN_ENDED = re.compile(r"\d+ ?(\+|-? ?(or )?more)")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\W\d_][^\d]*|°.?)")


class Verdict(NamedTuple):
    column: Column | None  # None: left out
    notice: str | None = None


def markers_for(name: str, table: Table, settings: DataSettings) -> tuple[str, ...]:
    """The markers of `data.missing` that apply to this column."""
    found = []
    for marker in settings.missing:
        column, equals, value = marker.partition("=")
        if not (equals and column.strip("<>! ")):
            found.append(marker)
        elif table.find(column, "data.missing") == name:
            found.append(value)
    return tuple(found)


def judge(name: str, table: Table, settings: DataSettings, notation: Notation) -> Verdict:
    markers = markers_for(name, table, settings)
    distinct = Distinct.of(table.cells[name], notation, markers)
    as_numbers, as_categories = Column(name, "number", markers), Column(name, "category", markers)
    if fold(name) in map(fold, settings.categorical):
        return Verdict(as_categories)

    counts = distinct.counts
    # A workbook's TRUE and FALSE are the words that a text file would have.
    is_number = ~np.isnan(distinct.numbers) & np.array([not isinstance(c, bool) for c in distinct.cells], dtype=bool)
    keys = [key_of(distinct.cells[n], notation) for n in np.flatnonzero(~is_number)]
    words, values = set(keys), np.unique(distinct.numbers[is_number])
    levels = len(words) + len(values)

    def most(holds: Callable[[str], object]) -> bool:
        """Whether the numbers, and the words for which this holds, make up most cells or most values."""
        chosen = is_number.copy()
        chosen[~is_number] = [bool(holds(key)) for key in keys]
        return bool(counts[chosen].sum() * 2 > counts.sum() or (chosen.mean() > 0.5 and chosen.sum() > 3))

    other = Notation("," if notation.decimal == "." else ".")
    misread = {word for word in words if other.number(word) is not None}
    with_unit = [match[1] for word in words if (match := _WITH_UNIT.fullmatch(word))]
    # Ticket numbers and the like are mostly digits too, but with many different codes among them.
    codes = sum(bool(re.search(r"[a-z].*\d", word)) for word in words)
    numeric = not words or (most(misread.__contains__) and codes <= _MANY)

    reason = None
    if levels < 2:
        reason = "it is empty" if not levels else "it is constant"
        if levels and counts.sum() < len(distinct.codes):
            reason += " apart from its gaps"
    elif sum(bool(_DATE.fullmatch(word)) for word in words) * 2 > levels:
        reason = "it holds dates or times; derive a number from them, such as an age"
    elif len(with_unit) > max(10, levels / 2) and len(set(with_unit)) <= 3:
        if fold(name) not in map(fold, settings.keep):
            raise UserError(
                f"Column {name!r} holds numbers with a unit, such as {min(words)!r}. Remove the unit from its "
                f"cells, or add {override('data.drop', [name])} or {override('data.categorical', [name])}."
            )
    elif not words:
        reason = _why_an_identifier(name, values, int(counts.sum()))
    elif not numeric and levels > _MANY and (levels * 2 > counts.sum() or _ID_NAME.search(name)):
        reason = "it is an identifier or free text"

    if reason and fold(name) not in map(fold, settings.keep):
        keep = f" Keep it with {override('data.keep', [name])}." if levels else ""
        if "identifier" in reason and _ID_NAME.search(name) and levels < 0.9 * counts.sum():
            keep += f" If rows with one value belong together, add {override('split.group', name)}."
        return Verdict(None, f"Left out {name!r}: {reason}.{keep}")
    # On a short scale such as 2, 4, more, a word is a level like any other. A stray word is rare.
    if words and not misread and levels <= 10:
        frequent = levels <= 5 and counts[~is_number].min() >= max(5, counts.sum() / 10)
        numeric = numeric and not (frequent or all(_OPEN_ENDED.fullmatch(word) for word in words))
    with_digits = [word for word in words if re.search(r"\d", word)]
    if not numeric and (len(values) > 1 or (len(values) + len(with_digits)) * 2 > levels):
        example = min(with_digits or words)
        return Verdict(as_categories, f"Read {name!r} as categories: it mixes numbers with text, such as {example!r}.")
    if numeric and notation == Notation() and (grouped := next((c for c in distinct.cells if "," in str(c)), None)):
        comma = override("data.decimal", ",")
        return Verdict(as_numbers, f"Read the comma in {name!r} ({grouped!r}) as thousands. If it is not, add {comma}.")
    return Verdict(as_numbers if numeric else as_categories)


def _why_an_identifier(name: str, values: np.ndarray, rows: int) -> str | None:
    if not np.isfinite(values).all() or (values != values.round()).any():
        return None
    if UNNAMED.fullmatch(name) and len(values) > min(_MANY, rows / 2):
        return "it is a row index"
    if _ID_NAME.search(name) and len(values) > min(max(_MANY, rows / 50), rows / 2):
        return "it is an identifier"
    if len(values) == rows >= 10 and (np.ptp(values) < 1.2 * rows or _COUNTER_NAME.search(name)):
        return "it numbers the rows"
    return None
