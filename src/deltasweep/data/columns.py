"""What each column is: numbers, categories, or something that a model should not learn from."""

import re
from typing import NamedTuple

import numpy as np

from deltasweep.data.census import MANY, Census
from deltasweep.data.markers import as_categories, as_numbers, is_among
from deltasweep.data.reading.table import UNNAMED, Table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, Notation
from deltasweep.portable.schema import Column
from deltasweep.settings import DataSettings
from deltasweep.support.wording import override

__all__ = ["ColumnChoice", "choose_kind", "number_notice"]

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id([\W_]|$)|(uuid|mrn|serial|nbr)$)|^(row[\W_]?)?(index|idx)$"
    r"|(patient|subject|person|customer|client|user|member|employee|record|case|order|account)[\W_]?"
    r"(id|no\.?|nr\.?|number)$)|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(r"(?i)(id|no\.?|nr\.?|number|num|key|code|#)$")


class ColumnChoice(NamedTuple):
    column: Column | None  # None: left out
    notice: str | None = None


def choose_kind(name: str, table: Table, settings: DataSettings, notation: Notation) -> ColumnChoice:
    numbers, categories = as_numbers(name, table, settings), as_categories(name, table, settings)
    if categories.as_written:
        return ColumnChoice(categories)

    census = Census(numbers.distinct(table.cells[name], notation), notation)
    if categories.not_missing and not (len(census.numbers) and census.is_numeric()):  # among numbers, NA is a gap
        census = Census(categories.distinct(table.cells[name], notation), notation)

    if not is_among(name, settings.keep):
        reason = _why_left_out(name, census)
        if reason:
            return ColumnChoice(None, f"Left out {name!r}: {reason}.{_how_to_keep(name, census, reason)}")
    if census.is_boolean():
        return ColumnChoice(categories)
    if census.is_numeric() and not census.is_short_scale():
        return ColumnChoice(numbers, number_notice(name, census.distinct, notation))
    word = census.word_among_numbers()
    if word:
        return ColumnChoice(categories, f"Read {name!r} as categories: it mixes numbers with text, such as {word!r}.")
    return ColumnChoice(categories)


def number_notice(name: str, distinct: Distinct, notation: Notation) -> str | None:
    """What may have been meant otherwise in a column of numbers."""
    if distinct.cells.dtype.kind in "iuf":
        return None
    texts = distinct.cells.astype(str)
    grouped = texts[texts.str.contains(",", regex=False)]
    if len(grouped) and notation == Notation():
        comma = override("data.decimal", ",")
        return f"Read the comma in {name!r} ({grouped[0]!r}) as thousands. If it is not, add {comma}."
    is_percent = texts.str.contains("%", regex=False)
    bare = texts[~is_percent & (np.abs(distinct.numbers) > 1)]
    if is_percent.any() and len(bare):
        return (
            f"{name!r} has both {texts[is_percent][0]!r}, read as {distinct.numbers[is_percent][0]:g}, and "
            f"{bare[0]!r}, read as it stands. If all are percentages, write them all one way."
        )
    return None


def _why_left_out(name: str, census: Census) -> str | None:
    if census.levels == 0:
        return "it is empty"
    if census.levels == 1:
        return "it is constant" if census.filled == census.rows else "it is constant apart from its gaps"
    if census.holds_dates():
        return "it holds dates or times; derive a number from them, such as an age"
    if census.holds_units():
        raise UserError(
            f"Column {name!r} holds numbers with a unit, such as {min(census.words)!r}. Remove the unit from its "
            f"cells, or add {override('data.drop', [name])} or {override('data.categorical', [name])}."
        )
    if not census.words:
        return _why_an_identifier(name, census.numbers, census.filled)
    mostly_unique = census.levels * 2 > census.filled
    if not census.is_numeric() and census.levels > MANY and (mostly_unique or _ID_NAME.search(name)):
        return "it is an identifier or free text"
    return None


def _why_an_identifier(name: str, values: np.ndarray, rows: int) -> str | None:
    if not np.isfinite(values).all() or (values != values.round()).any():
        return None
    if UNNAMED.fullmatch(name) and len(values) > min(MANY, rows / 2):
        return "it is a row index"
    if _ID_NAME.search(name) and len(values) > min(max(MANY, rows / 50), rows / 2):
        return "it is an identifier"
    if len(values) == rows >= 10 and (np.ptp(values) < 1.2 * rows or _COUNTER_NAME.search(name)):
        return "it numbers the rows"
    return None


def _how_to_keep(name: str, census: Census, reason: str) -> str:
    if census.levels == 0:
        return ""
    advice = f" Keep it with {override('data.keep', [name])}."
    spellings = sorted({str(cell).strip() for cell in census.distinct.cells[:5].tolist()})
    if census.levels == 1 and len(spellings) > 1:
        apart = override("data.categorical", [name])
        advice += f" If {spellings[0]!r} and {spellings[1]!r} differ, add {apart} instead."
    if "identifier" in reason and _ID_NAME.search(name) and census.levels < 0.9 * census.filled:
        advice += f" If rows with one value belong together, add {override('split.group', name)}."
    return advice
