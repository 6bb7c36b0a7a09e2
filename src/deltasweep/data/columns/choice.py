"""Which kind each column is, or why a model should not learn from it."""

import re
from dataclasses import replace

import numpy as np

from deltasweep.data.columns import KINDS
from deltasweep.data.columns.census import ID_NAME, MANY, Census, RawColumn
from deltasweep.data.people import personal_data
from deltasweep.data.reading.table import UNNAMED
from deltasweep.errors import UserError
from deltasweep.portable.schema import Column
from deltasweep.support.wording import listing, override, such_as

_COUNTER_NAME = re.compile(r"(?i)(id|no\.?|nr\.?|number|num|key|code|#)$")


def choose_kind(raw: RawColumn) -> tuple[Column | None, list[str]]:
    """How to read the column, or None if it is left out, and the notices about it."""
    on_request = {kind.key: kind for kind in KINDS.values() if kind.key}
    named_in = [key for key in (*on_request, "categorical") if raw.is_named_in(key)]
    if len(named_in) > 1:
        raise UserError(f"data.{named_in[0]} and data.{named_in[1]} both name {raw.name!r}. Take it out of one.")
    if named_in and named_in[0] in on_request:
        return on_request[named_in[0]].learn(raw)

    if not raw.is_named_in("keep") and (held := personal_data(raw.name, raw.census.distinct.cells)):
        return None, [_about_people(raw, held)]
    if not named_in and not raw.is_named_in("keep"):
        reason = _why_left_out(raw.name, raw.census)
        key = None
        if reason or any(getattr(raw.settings, key) == "auto" for key in on_request):  # asking the kinds is slow
            key = next((key for key, kind in on_request.items() if kind.recognises(raw)), None)
        if key and getattr(raw.settings, key) == "auto":
            column, notices = on_request[key].learn(raw)
            if column or reason:  # programs may predict without a column that is otherwise left out
                return replace(column, optional=bool(reason)) if column else None, notices
        if reason:
            advice = _how_to_learn_from(raw, key) if key else _how_to_keep(raw.name, raw.census, reason)
            return None, [f"Left out {raw.name!r}: {reason}.{advice}"]
    return next(kind for kind in KINDS.values() if not kind.key and kind.recognises(raw)).learn(raw)


def _about_people(raw: RawColumn, held: str) -> str:
    notice = f"Left out {raw.name!r}: it is an identifier, since it holds {held}."
    key = "text" if KINDS["text"].recognises(raw) else "keep"
    notice += f" To learn from it, and store its common values, add {override(f'data.{key}', [raw.name])}."
    return notice + _how_to_group(raw.name, raw.census)


def _how_to_learn_from(raw: RawColumn, key: str) -> str:
    return f" To learn from it, add {override(f'data.{key}', [*getattr(raw.settings, key), raw.name])}."


def _why_left_out(name: str, census: Census) -> str | None:
    if census.levels == 0:
        return "it is empty"
    if census.levels == 1:
        return "it is constant" if census.filled == census.rows else "it is constant apart from its gaps"
    if census.holds_durations():
        return None
    if census.holds_dates():
        return "it holds dates or times"
    if census.holds_units():
        raise UserError(_about_units(name, census))
    if not census.words:
        return _why_an_identifier(name, census.numbers, census.filled)
    mostly_unique = census.levels * 2 > census.filled
    if not census.is_numeric() and census.levels > MANY and (mostly_unique or ID_NAME.search(name)):
        return "it is an identifier or free text"
    return None


def _about_units(name: str, census: Census) -> str:
    if len(census.units) > 1:
        cure = f"Its units differ ({listing(sorted(census.units))}). Convert the cells to one, and write bare numbers."
    else:
        cure = "Write them as bare numbers."
    return (
        f"Column {name!r} holds numbers with a unit, such as {min(census.words)!r}. {cure} "
        f"If they are codes, add {override('data.categorical', [name])}."
    )


def _why_an_identifier(name: str, values: np.ndarray, rows: int) -> str | None:
    if not np.isfinite(values).all() or (values != values.round()).any():
        return None
    if UNNAMED.fullmatch(name) and len(values) > min(MANY, rows / 2):
        return "it is a row index"
    if ID_NAME.search(name) and len(values) > min(max(MANY, rows / 50), rows / 2):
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
        advice += f" If its spellings{such_as(map(repr, spellings))} differ, add {apart} instead."
    return advice + (_how_to_group(name, census) if "identifier" in reason and ID_NAME.search(name) else "")


def _how_to_group(name: str, census: Census) -> str:
    repeats = 1 < census.levels < 0.9 * census.filled
    return f" If rows with one value belong together, add {override('split.group', name)}." if repeats else ""
