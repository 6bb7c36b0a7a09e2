"""Which kind each column is, or why a model should not learn from it."""

import re

import numpy as np

from deltasweep.data.columns import KINDS
from deltasweep.data.columns.census import MANY, Census, RawColumn, is_among
from deltasweep.data.reading.table import UNNAMED
from deltasweep.errors import UserError
from deltasweep.portable.schema import Column
from deltasweep.support.wording import override

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id([\W_]|$)|(uuid|mrn|serial|nbr)$)|^(row[\W_]?)?(index|idx)$"
    r"|(patient|subject|person|customer|client|user|member|employee|record|case|order|account)[\W_]?"
    r"(id|no\.?|nr\.?|number)$)|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(r"(?i)(id|no\.?|nr\.?|number|num|key|code|#)$")


def choose_kind(raw: RawColumn) -> tuple[Column | None, list[str]]:
    """How to read the column, or None if it is left out, and the notices about it."""
    if not is_among(raw.name, raw.settings.keep + raw.settings.categorical):
        reason = _why_left_out(raw.name, raw.census)
        if reason:
            return None, [f"Left out {raw.name!r}: {reason}.{_how_to_keep(raw.name, raw.census, reason)}"]
    return next(kind for kind in KINDS.values() if kind.recognises(raw)).learn(raw)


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
