"""Which kind each column is, or why a model should not learn from it."""

import re
from dataclasses import replace

import numpy as np

from deltasweep.data.columns import KINDS
from deltasweep.data.columns.profile import ID_NAME, MANY, ColumnProfile, RawColumn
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

    if not raw.is_named_in("keep") and (held := personal_data(raw.name, raw.profile.distinct.cells)):
        return None, [_about_people(raw, held)]
    if not named_in and not raw.is_named_in("keep"):
        reason = _why_left_out(raw.name, raw.profile)
        key = None
        if reason or any(getattr(raw.settings, key) == "auto" for key in on_request):  # asking the kinds is slow
            key = next((key for key, kind in on_request.items() if kind.recognises(raw)), None)
        if key and getattr(raw.settings, key) == "auto":
            column, notices = on_request[key].learn(raw)
            if column or reason:  # programs may predict without a column that is otherwise left out
                return replace(column, optional=bool(reason)) if column else None, notices
        if reason:
            advice = _how_to_learn_from(raw, key) if key else _how_to_keep(raw.name, raw.profile, reason)
            return None, [f"Left out {raw.name!r}: {reason}.{advice}"]
    return next(kind for kind in KINDS.values() if not kind.key and kind.recognises(raw)).learn(raw)


def _about_people(raw: RawColumn, held: str) -> str:
    notice = f"Left out {raw.name!r}: it is an identifier, since it holds {held}."
    key = "text" if KINDS["text"].recognises(raw) else "keep"
    notice += f" To learn from it, and store its common values, add {override(f'data.{key}', [raw.name])}."
    return notice + _how_to_group(raw.name, raw.profile)


def _how_to_learn_from(raw: RawColumn, key: str) -> str:
    return f" To learn from it, add {override(f'data.{key}', [*getattr(raw.settings, key), raw.name])}."


def _why_left_out(name: str, profile: ColumnProfile) -> str | None:
    if profile.levels == 0:
        return "it is empty"
    if profile.levels == 1:
        return "it is constant" if profile.filled == profile.rows else "it is constant apart from its gaps"
    if profile.holds_durations():
        return None
    if profile.holds_dates():
        return "it holds dates or times"
    if profile.holds_units():
        raise UserError(_about_units(name, profile))
    if not profile.words:
        return _why_an_identifier(name, profile.numbers, profile.filled)
    mostly_unique = profile.levels * 2 > profile.filled
    if not profile.is_numeric() and profile.levels > MANY and (mostly_unique or ID_NAME.search(name)):
        return "it is an identifier or free text"
    return None


def _about_units(name: str, profile: ColumnProfile) -> str:
    if len(profile.units) > 1:
        cure = f"Its units differ ({listing(sorted(profile.units))}). Convert the cells to one, and write bare numbers."
    else:
        cure = "Write them as bare numbers."
    return (
        f"Column {name!r} holds numbers with a unit, such as {min(profile.words)!r}. {cure} "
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


def _how_to_keep(name: str, profile: ColumnProfile, reason: str) -> str:
    if profile.levels == 0:
        return ""
    advice = f" Keep it with {override('data.keep', [name])}."
    spellings = sorted({str(cell).strip() for cell in profile.distinct.cells[:5].tolist()})
    if profile.levels == 1 and len(spellings) > 1:
        apart = override("data.categorical", [name])
        advice += f" If its spellings{such_as(map(repr, spellings))} differ, add {apart} instead."
    return advice + (_how_to_group(name, profile) if "identifier" in reason and ID_NAME.search(name) else "")


def _how_to_group(name: str, profile: ColumnProfile) -> str:
    repeats = 1 < profile.levels < 0.9 * profile.filled
    return f" If rows with one value belong together, add {override('split.group', name)}." if repeats else ""
