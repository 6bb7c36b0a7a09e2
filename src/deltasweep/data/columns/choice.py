"""Which kind each column is, or why a model should not learn from it."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from deltasweep.data.columns import KINDS
from deltasweep.data.columns.profile import ID_NAME, MANY, ColumnProfile, RawColumn
from deltasweep.data.people import personal_data
from deltasweep.data.reading.table import UNNAMED
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.columns.base import Column
from deltasweep.support.wording import listing, override

_COUNTER_NAME = re.compile(r"(?i)(id|no\.?|nr\.?|number|num|key|code|#)$")


def choose_kind(raw: RawColumn) -> tuple[Column | None, list[Finding]]:
    """How to read the column, or None if it is left out, and the findings about it."""
    on_request = {kind.key: kind for kind in KINDS.values() if kind.key}
    named_in = [key for key in (*on_request, "categorical") if raw.is_named_in(key)]
    if len(named_in) > 1:
        raise UserError(f"data.{named_in[0]} and data.{named_in[1]} both name {raw.name!r}. Take it out of one.")
    if named_in and named_in[0] in on_request:
        return on_request[named_in[0]].learn(raw)

    if not raw.is_named_in("keep") and (held := personal_data(raw.name, raw.profile.distinct.cells)):
        return None, [_left_out_as_people(raw, held)]
    if not named_in and not raw.is_named_in("keep"):
        reason = _why_left_out(raw.name, raw.profile)
        key = None
        if reason or any(map(raw.is_auto, on_request)):  # asking the kinds is slow
            key = next((key for key, kind in on_request.items() if kind.recognises(raw)), None)
        if key and raw.is_auto(key):
            column, findings = on_request[key].learn(raw)
            if column or reason:  # programs may predict without a column that is otherwise left out
                return replace(column, optional=bool(reason)) if column else None, findings
        if reason:
            return None, [_left_out(raw, reason, key)]
    return next(kind for kind in KINDS.values() if not kind.key and kind.recognises(raw)).learn(raw)


def _left_out_as_people(raw: RawColumn, held: str) -> Finding:
    keys = (kind.key for kind in KINDS.values() if kind.key and kind.holds_words and kind.recognises(raw))
    undo = {f"data.{next(keys, 'keep')}": [raw.name]}
    return acted("column_left_out", raw.name, undo=undo, reason="people", holds=held, repeats=_repeats(raw.profile))


def _left_out(raw: RawColumn, reason: str, key: str | None) -> Finding:
    """`key` asks for the kind that could learn from it."""
    name, profile = raw.name, raw.profile
    if key:
        return acted("column_left_out", name, undo={f"data.{key}": [*getattr(raw.settings, key), name]}, reason=reason)
    values: dict[str, Any] = {"reason": reason}
    spellings = sorted({str(cell).strip() for cell in profile.distinct.cells[:5].tolist()})
    if profile.levels == 1 and len(spellings) > 1:
        values |= {"spellings": len(spellings), "cells": spellings}
    if reason in ("identifier", "identifier_or_text") and ID_NAME.search(name):
        values["repeats"] = _repeats(profile)
    return acted("column_left_out", name, undo={"data.keep": [name]} if profile.levels else {}, **values)


def _repeats(profile: ColumnProfile) -> bool:
    return 1 < profile.levels < 0.9 * profile.filled


def _why_left_out(name: str, profile: ColumnProfile) -> str | None:
    if profile.levels == 0:
        return "empty"
    if profile.levels == 1:
        return "constant" if profile.filled == profile.rows else "constant_or_missing"
    if profile.holds_durations():
        return None
    if profile.holds_dates():
        return "dates"
    if profile.holds_units():
        raise UserError(_about_units(name, profile))
    if not profile.words:
        return _why_an_identifier(name, profile.numbers, profile.filled)
    mostly_unique = profile.levels * 2 > profile.filled
    if not profile.is_numeric() and profile.levels > MANY and (mostly_unique or ID_NAME.search(name)):
        return "identifier_or_text"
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
        return "row_index"
    if ID_NAME.search(name) and len(values) > min(max(MANY, rows / 50), rows / 2):
        return "identifier"
    if len(values) == rows >= 10 and (np.ptp(values) < 1.2 * rows or _COUNTER_NAME.search(name)):
        return "row_numbers"
    return None
