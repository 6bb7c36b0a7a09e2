"""`data.derive` and `data.where` on a table: how their columns are read, and which of them would tell the target."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.data.columns import KINDS, kind_of
from deltasweep.data.columns.date_spellings import BIRTH
from deltasweep.data.columns.number import advising
from deltasweep.data.columns.profile import RawColumn, is_among
from deltasweep.data.people import personal_data
from deltasweep.data.reading.table import Table
from deltasweep.data.targets.clocks import holds_dates
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, from_doubts, warning
from deltasweep.portable.cells import EXACT_INTEGERS, Notation
from deltasweep.portable.columns import read_column
from deltasweep.portable.columns.base import Column
from deltasweep.portable.formulas import Array, Cells, Formulas, overruled, read_source
from deltasweep.portable.parsing import Formula, is_yes_or_no
from deltasweep.settings import DataSettings
from deltasweep.support.wording import joined, listing, override, suggest

_ABOUT_A_FEATURE = ("numbers_with_text", "postal_codes", "category_like_a_blank")


def with_room_for(names: Iterable[str], table: Table) -> Table:
    """With an empty column for each, so that other keys can name them."""
    derived = tuple(" ".join(name.split()) for name in names)
    for place, name in enumerate(derived):
        if is_among(name, (*table.cells.columns, *derived[:place])):
            raise UserError(f"data.derive names {name!r}, but {table.name} has such a column already. Choose another.")
    empty = pd.DataFrame(np.nan, table.cells.index, pd.Index(derived, dtype=object))
    return replace(table, cells=pd.concat([table.cells, empty], axis=1), derived=derived) if derived else table


def learn_formulas(table: Table, settings: DataSettings, notation: Notation) -> tuple[Formulas, list[Finding]]:
    """The table has room for the derived columns. What `where` does not need is learnt from the rows that it keeps."""
    if not (settings.derive or settings.where):
        return Formulas(), []
    derive = dict(zip(table.derived, (text for _, text in settings.derive), strict=True))
    uses = {
        name: _columns_in(Formula(f"data.derive.{name}", derive[name]), table, table.derived[place:])
        for place, name in enumerate(derive)
    }

    def with_theirs(names: set[str]) -> set[str]:
        for name in reversed(derive):
            names = names | uses[name] if name in names else names
        return names

    for_where = with_theirs(_columns_in(Formula("data.where", settings.where), table, ())) if settings.where else set()
    in_target = with_theirs(set(_targets(table, settings)))

    sources, findings = _learn_sources(for_where, in_target, table, settings, notation)
    first = Formulas(tuple(each for each in derive.items() if each[0] in for_where), settings.where, sources)
    kept = inside_where(table, first, settings, notation)
    others, about_others = _learn_sources(set().union(*uses.values()) - for_where, in_target, kept, settings, notation)

    formulas = Formulas(tuple(derive.items()), settings.where, sources + others)
    findings += [*about_others, *_unknown_levels(formulas)]
    stored = tuple(_as_stored(column, formulas, kept, settings, notation) for column in formulas.sources)
    formulas = replace(formulas, sources=stored)
    return replace(formulas, outcome=_outcome(formulas, table, settings)), findings


def _columns_in(formula: Formula, table: Table, later: tuple[str, ...]) -> set[str]:
    if not formula.names:
        raise formula.fault(0, "This names no column. A name stands bare or in backticks, and a text in quotes.")
    for name, node in formula.names.items():
        if is_among(name, later):
            raise formula.fault(node, f"{name!r} is not derived yet. A formula can use only those before it.")
        if not is_among(name, tuple(table.cells.columns)):
            advice = suggest(name, table.cells) or f" Its columns are {listing(table.cells, 30)}. A text needs quotes."
            raise formula.fault(node, f"{table.name} has no column {name!r}.{advice}")
    return {table.find(name, formula.key) for name in formula.names}


def _learn_sources(
    names: set[str], in_target: set[str], table: Table, settings: DataSettings, notation: Notation
) -> tuple[tuple[Column, ...], list[Finding]]:
    columns, findings = [], []
    for name in filter((names - set(table.derived)).__contains__, table.cells):
        raw = RawColumn(name, table, replace(settings, dates=(name,)), notation)  # a date that is unclear then stops
        column, about_it = KINDS[_kind_of(replace(raw, settings=settings))].learn(raw)
        for slip in [each for each in about_it if each.code == "mistyped_value" and name in in_target]:
            real = settings.with_keys({"not_missing": slip.undo["data.not_missing"]})  # as a target's far value is
            column, about_it = KINDS["number"].learn(replace(raw, settings=real))
        assert column
        columns.append(_profiled(column, table, settings, notation) if column.kind == "number" else column)
        findings += [finding for finding in about_it if finding.code not in _ABOUT_A_FEATURE]
    return tuple(columns), findings


def _kind_of(raw: RawColumn) -> str:
    """As for a feature, except that no column is left out, and that text is compared as a whole."""
    if raw.is_named_in("dates"):
        return "date"
    if raw.is_named_in("categorical") or raw.is_named_in("text"):
        return "category"
    if not raw.is_named_in("keep") and personal_data(raw.name, raw.profile.distinct.cells):
        return "category"  # the range of telephone numbers would give two of them away
    are_kept_numbers = raw.is_named_in("keep") and not raw.profile.words
    if not are_kept_numbers and holds_dates(raw.name, raw.table, raw.settings, raw.notation):
        return "date"
    are_dropped_numbers = raw.is_named_in("drop") and not raw.profile.words  # such as postal codes
    return "number" if are_dropped_numbers or KINDS["number"].recognises(raw) else "category"


def _profiled(column: Column, table: Table, settings: DataSettings, notation: Notation) -> Column:
    with advising(table, notation, settings):
        known = pd.Series(read_column(column, table.cells[column.name], notation)).dropna()
    return kind_of(column).profiled(known) if len(known) else column


def _as_stored(column: Column, formulas: Formulas, kept: Table, settings: DataSettings, notation: Notation) -> Column:
    """It describes the kept rows, and has no category but those that a formula names."""
    profiled = _profiled(column, kept, settings, notation)
    if column.kind == "date":  # its range decides which numbers are dates
        return replace(column, median=profiled.median)
    if column.kind == "number" or is_yes_or_no(column):
        return profiled
    named = {level: text for (name, level), text in formulas.levels.items() if name == column.name}
    named |= {column.blank_level: ""} if column.blank_level else {}
    spellings = {level: column.spellings.get(level, text) for level, text in named.items()}
    commonest = profiled.commonest if profiled.commonest in named else None
    # No cell has the empty level. Without it, a lone N would make this a column of yes and no, in which 0 is N.
    return replace(column, spellings=spellings | {"": ""}, commonest=commonest)


def _unknown_levels(formulas: Formulas) -> Iterator[Finding]:
    spellings = {column.name: column.spellings for column in formulas.sources}
    for (name, level), text in formulas.levels.items():
        if level not in spellings[name]:
            yield warning("unknown_level", name, value=text)


def _targets(table: Table, settings: DataSettings) -> list[str]:
    keys = dict.fromkeys((settings.target, *settings.other_times), "data.target")
    keys |= {settings.ending: settings.ending_key} if settings.ending else {}
    return [table.find(name, key) for name, key in keys.items()]


def _outcome(formulas: Formulas, table: Table, settings: DataSettings) -> tuple[str, ...]:
    """The target's columns, and what derived ones are made of, unless that is known in advance."""
    targets = _targets(table, settings)
    made_of = formulas.sources_of(name for name in targets if name in formulas.trees)
    dates = sorted((each for each in made_of if each.kind == "date"), key=lambda each: each.median or 0)
    start = dates[0].name if len(dates) > 1 and not BIRTH.search(dates[0].name) else None
    in_advance = (*settings.keep, *filter(None, [start, settings.since, settings.entry]))
    return tuple(dict.fromkeys([*targets, *(each.name for each in made_of if not is_among(each.name, in_advance))]))


def without_the_outcome(
    names: list[str], formulas: Formulas, settings: DataSettings
) -> tuple[list[str], list[Finding]]:
    """Of these columns, those that may be features."""
    made_into = {
        name: target
        for target in reversed(formulas.outcome)
        if target in formulas.trees
        for name in formulas.reads([target])
    }
    features, findings = [], []
    for name in names:
        telling = sorted(formulas.reads([name]).intersection(formulas.outcome))
        if not telling:
            features.append(name)
        elif name in made_into:
            undo = {"data.keep": [*settings.keep, *telling]}
            findings.append(acted("column_left_out", name, undo=undo, reason="in_the_target", target=made_into[name]))
        else:
            drop = override("data.drop", [*settings.drop, name])
            raise UserError(
                f"data.derive.{name} is made from {joined(list(map(repr, telling)))}, and so from the target. As a "
                f"feature it would give the answer away. Remove it, or add {drop}."
            )
    return features, findings


def with_formulas(table: Table, formulas: Formulas, settings: DataSettings, notation: Notation) -> Table:
    """The rows of `where`, with each derived column that the table has the sources of."""
    if not formulas:
        return table
    table = inside_where(table, formulas, settings, notation)
    cells = formulas.cells_in(table.cells)
    names = [name for name in formulas.trees if not formulas.lacking([name], cells)]
    for target in filter(None, (settings.target, *settings.other_times, settings.ending)):
        if lacking := formulas.lacking([name for name in formulas.trees if is_among(name, (target,))], cells):
            raise UserError(
                f"{target!r} is derived from columns that {table.name} lacks: {listing(map(repr, lacking))}."
            )
    with advising(table, notation, settings):
        derived = dict(zip(names, formulas.values(names, cells, notation), strict=True))
    findings = [*table.findings, *from_doubts(overruled(cells, derived, notation))]
    findings += _without_a_result(derived, formulas, cells, notation)
    added = pd.DataFrame({name: _as_cells(values) for name, values in derived.items()}, table.cells.index)
    all_cells = pd.concat([table.without(formulas.trees).cells, added], axis=1)
    return replace(table, cells=all_cells, findings=findings, derived=tuple(names))


def _as_cells(values: Array) -> Any:
    """Whole numbers are typed so, or a class would be named 1.0."""
    known = values[~np.isnan(values)]
    return pd.array(values, "Int64") if ((known % 1 == 0) & (np.abs(known) < EXACT_INTEGERS)).all() else values


def inside_where(
    table: Table, formulas: Formulas, settings: DataSettings, notation: Notation, *, labelled: bool = True
) -> Table:
    """Unless the rows are `labelled`, their outcome may be missing."""
    cells = formulas.cells_in(table.cells)
    demanded = formulas.conditions if labelled else formulas.conditions_in_advance
    findings = [warning("where_unchecked", name) for name in formulas.lacking(demanded, cells)]
    trees = [tree for tree in formulas.conditions if not formulas.lacking([tree], cells)]
    is_false, is_unknown = np.zeros((2, len(table.cells)), bool)
    with advising(table, notation, settings):
        results = formulas.values(trees, cells, notation)
    for tree, holds in zip(trees, results, strict=True):
        is_false |= holds == 0
        is_unknown |= np.isnan(holds) & (tree in demanded)
    outside = is_false | is_unknown
    if len(outside) and outside.all():
        raise UserError(f"No row of {table.name} is inside data.where ({formulas.where}). Check its values.")
    if outside.any():
        unknown = int((outside & ~is_false).sum())
        findings.append(acted("rows_outside_where", where=formulas.where, rows=int(outside.sum()), unknown=unknown))
    return replace(table, cells=table.cells[~outside], findings=[*table.findings, *findings])


def _without_a_result(
    derived: dict[str, Array], formulas: Formulas, cells: Cells, notation: Notation
) -> Iterator[Finding]:
    for name, values in derived.items():
        rows = np.isnan(values)
        for column in formulas.sources_of([name]) if rows.any() else ():
            rows[rows] = ~np.isnan(read_source(column, cells[column.name][rows], notation))
        if rows.any():
            yield acted("no_finite_result", name, rows=int(rows.sum()))
