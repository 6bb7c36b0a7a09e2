"""Which kind each column is, or why a model should not learn from it."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from deltasweep.data.columns import KINDS, ON_REQUEST
from deltasweep.data.columns.answers import Answers
from deltasweep.data.columns.category import learn_tick_box
from deltasweep.data.columns.date_spellings import holds_serials
from deltasweep.data.columns.durations import duration_unit
from deltasweep.data.columns.profile import ID_NAME, MANY, ColumnProfile, RawColumn, as_numbers
from deltasweep.data.columns.strays import without_strays
from deltasweep.data.people import personal_data
from deltasweep.data.reading.table import UNNAMED
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.columns.base import Column
from deltasweep.support.wording import listing, override

_FEWEST_TICKS = 5  # and as many blanks; `encode.min_count` asks for no less by default

# These are searched for in a column's heading.
_COUNTER = re.compile(
    r"(id|no|nr|number|num|key|code)$|\b(n|row|line|obs|observation|seq|sequence|entry|record|case|sample|ref|"
    r"patient|subject|participant|respondent|person|customer|client|ticket|invoice)$"
)
_MEASUREMENT = re.compile(
    r"\b(temp|temperature|pressure|speed|dose|age|year|weight|height|length|depth|size|area|volume|distance|duration|"
    r"price|cost|amount|paid|bid|acid|fluid|lipid|score|kg|mg|g|ml|mm|cm|km|[cf])$"
)


def choose_kind(raw: RawColumn) -> tuple[Column | None, list[Finding]]:
    """How to read the column, or None if it is left out, and the findings about it."""
    named_in = [key for key in (*ON_REQUEST, "categorical") if raw.is_named_in(key)]
    if len(named_in) > 1:
        raise UserError(f"data.{named_in[0]} and data.{named_in[1]} both name {raw.name!r}. Take it out of one.")
    if raw.is_derived and named_in != ["categorical"]:
        return _learn_derived(raw, named_in)
    if named_in and named_in[0] in ON_REQUEST:
        return ON_REQUEST[named_in[0]].learn(raw)

    if not raw.is_named_in("keep") and (held := personal_data(raw.name, raw.profile.distinct.cells)):
        return None, [_left_out_as_people(raw, held)]
    if not named_in and not raw.is_named_in("keep"):
        if Answers.recognises(raw):
            answers, findings = Answers.learn(raw)
            return replace(answers, optional=_is_too_varied(raw)), findings
        reason = _why_left_out(raw)
        key = next((key for key, kind in ON_REQUEST.items() if kind.recognises(raw)), None)
        if key and raw.is_auto(key):
            column, findings = ON_REQUEST[key].learn(raw)
            if column or reason:  # programs may predict without a column that is otherwise left out
                return replace(column, optional=bool(reason)) if column else None, findings
        if reason == "constant_or_missing" and _is_a_tick_box(raw.profile):
            return learn_tick_box(raw)
        if reason:
            return None, [_left_out(raw, reason, key)]
    column, findings = next(kind for kind in KINDS.values() if not kind.key and kind.recognises(raw)).learn(raw)
    if column and not named_in and not raw.is_named_in("keep") and _is_like_row_numbers(raw):
        column = replace(column, optional=True)  # to a program that predicts, it may be no more than that
    return column, findings


def _learn_derived(raw: RawColumn, named_in: list[str]) -> tuple[Column | None, list[Finding]]:
    if named_in:
        raise UserError(f"data.{named_in[0]} names {raw.name!r}, but a derived column holds numbers. Take it out.")
    if raw.profile.levels < 2 and not raw.is_named_in("keep"):
        return None, [_left_out(raw, str(_why_left_out(raw)), None)]
    return without_strays(as_numbers(raw.name, raw.table, raw.settings), raw)


def _left_out_as_people(raw: RawColumn, held: str) -> Finding:
    keys = (key for key, kind in ON_REQUEST.items() if kind.holds_words and kind.recognises(raw))
    undo = {f"data.{next(keys, 'keep')}": [raw.name]}
    return acted("column_left_out", raw.name, undo=undo, reason="people", holds=held)


def _left_out(raw: RawColumn, reason: str, key: str | None) -> Finding:
    """`key` asks for the kind that could learn from it."""
    name, profile = raw.name, raw.profile
    if key:
        return acted("column_left_out", name, undo={f"data.{key}": [*getattr(raw.settings, key), name]}, reason=reason)
    values: dict[str, Any] = {"reason": reason}
    spellings = sorted({str(cell).strip() for cell in profile.distinct.cells[:5].tolist()})
    if profile.levels == 1 and len(spellings) > 1:
        values |= {"spellings": len(spellings), "cells": spellings}
    return acted("column_left_out", name, undo={"data.keep": [name]} if profile.levels else {}, **values)


def _is_a_tick_box(profile: ColumnProfile) -> bool:
    return min(profile.filled, profile.rows - profile.filled) >= _FEWEST_TICKS


def _why_left_out(raw: RawColumn) -> str | None:
    name, profile = raw.name, raw.profile
    if profile.levels == 0:
        return "empty"
    if profile.levels == 1:
        return "constant" if profile.filled == profile.rows else "constant_or_missing"
    if duration_unit(raw):
        return None
    if profile.holds_dates() or holds_serials(raw):
        return "dates"
    if profile.holds_units():
        raise UserError(_about_units(name, profile))
    if not profile.words:
        return _why_an_identifier(raw)
    return "identifier_or_text" if _is_too_varied(raw) else None


def _is_too_varied(raw: RawColumn) -> bool:
    """To be a category."""
    profile = raw.profile
    mostly_unique = profile.levels * 2 > profile.filled
    return not profile.is_numeric() and profile.levels > MANY and bool(mostly_unique or ID_NAME.search(raw.name))


def _about_units(name: str, profile: ColumnProfile) -> str:
    if len(profile.units) > 1:
        cure = f"Its units differ ({listing(sorted(profile.units))}). Convert the cells to one, and write bare numbers."
    else:
        cure = "Write them as bare numbers."
    return (
        f"Column {name!r} holds numbers with a unit, such as {min(profile.words)!r}. {cure} "
        f"If they are codes, add {override('data.categorical', [name])}."
    )


def _why_an_identifier(raw: RawColumn) -> str | None:
    name, values, rows = raw.name, raw.profile.numbers, raw.profile.filled
    if not raw.profile.is_whole:
        return None
    if UNNAMED.fullmatch(name) and len(values) > min(MANY, rows / 2):
        return "row_index"
    if ID_NAME.search(name) and len(values) > min(max(MANY, rows / 50), rows / 2):
        return "identifier"
    if _is_like_row_numbers(raw) and not _is_a_measurement(raw):
        return "row_numbers"
    return None


def _is_like_row_numbers(raw: RawColumn) -> bool:
    """Whole numbers that never repeat, and that either skip few values or have a counter's name."""
    profile = raw.profile
    if not (profile.is_whole and profile.levels == profile.filled >= 10):
        return False
    return bool(np.ptp(profile.numbers) < 1.2 * profile.filled) or _has_a_counters_name(raw)


def _has_a_counters_name(raw: RawColumn) -> bool:
    return raw.name.endswith("#") or bool(_COUNTER.search(raw.heading))


def _is_a_measurement(raw: RawColumn) -> bool:
    """Row numbers follow the rows or, in a table that was shuffled or sorted since, count from the first column."""
    if _MEASUREMENT.search(raw.heading):
        return True
    steps = np.sign(np.diff(raw.profile.distinct.numbers))  # none repeats, so they are in the order of the rows
    follows_the_rows = abs(steps.mean()) > 0.7
    leads_the_table = raw.name == raw.table.cells.columns[0] and raw.profile.numbers[0] <= 1
    return not (_has_a_counters_name(raw) or follows_the_rows or leads_the_table)
