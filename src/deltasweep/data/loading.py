"""The load stage: from a table of cells to a dataset."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from deltasweep.data import leaks
from deltasweep.data.columns import KINDS, ON_REQUEST, kind_of, strays, with_profiles, with_ranks
from deltasweep.data.columns.category import missing_word_findings
from deltasweep.data.columns.choice import choose_kind
from deltasweep.data.columns.number import Parsed, notation_of, parsed_cells, read_features, read_numbers
from deltasweep.data.columns.profile import RawColumn, as_numbers
from deltasweep.data.dataset import Dataset
from deltasweep.data.formulas import learn_formulas, with_formulas, with_room_for, without_the_outcome
from deltasweep.data.leaks import Chosen, compared_columns, read_groups
from deltasweep.data.reading.table import HEART, KnownLevels, Table, read_table
from deltasweep.data.targets import find_target, target_kind
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.portable.cells import Distinct, Notation, plain_text
from deltasweep.portable.columns.base import Column
from deltasweep.portable.formulas import Formulas
from deltasweep.portable.schema import Schema, Target
from deltasweep.portable.survival import TimeTarget
from deltasweep.settings import NEAR_COPIES, DataSettings, limits

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|totale|合計|合计")


class NothingToLearnFrom(UserError):
    """The findings say why, and the load stage adds their sentences."""

    def __init__(self, name: str, findings: list[Finding]) -> None:
        super().__init__(f"{name} has no column left to learn from.")
        self.findings = findings


def read_training_table(settings: DataSettings) -> Table:
    return read_table(Path(settings.path).expanduser() if settings.path else HEART, settings, [settings.target])


def load(table: Table, settings: DataSettings, group: str | None = None, time: str | None = None) -> Dataset:
    """`group` and `time` name the columns of `split.group` and `split.time`, which are features only on request."""
    settings = table.with_its_mark(settings)
    notation = notation_of(settings)
    for doubled in table.cells.columns[table.cells.columns.map(plain_text).duplicated()]:
        table.find(doubled, "The header")
    table = with_room_for((name for name, _ in settings.derive), _without_totals(table, notation))
    table = _without_weight_0(table, notation, settings)
    formulas, about_sources = learn_formulas(table, settings, notation)
    table = _without_weight_0(with_formulas(table, formulas, settings, notation), notation, settings)
    settings, about_codes, unseen_codes = _with_codes_in(table, settings, time)
    if time:
        table = _with_missing_in(table.find(time, "split.time"), table, settings)
    target, about_target = find_target(table, settings, notation)
    target, findings = replace(target, markers=[*target.markers, *unseen_codes]), about_codes + about_target
    if time and isinstance(target, TimeTarget) and table.find(time, "split.time") in [end.name for end in target.ends]:
        raise UserError(
            f"split.time names the end of follow-up, {time!r}, which is known only afterwards. Name the "
            "date on which follow-up began, or leave split.time out."
        )
    names, about_outcome = without_the_outcome(_feature_names(table, target, settings, group, time), formulas, settings)

    has_label, _ = target_kind(target).read(table, notation, settings)
    labelled = table if has_label.all() else replace(table, cells=table.cells[has_label])
    schema, column_findings, parsed, chosen = _find_schema(labelled, names, settings, notation, formulas)
    findings += about_outcome + column_findings
    said = {(each.code, each.columns) for each in findings}
    findings += [each for each in about_sources if (each.code, each.columns) not in said]
    if not schema.columns:
        raise NothingToLearnFrom(table.name, findings)
    categories = [column for column in (*schema.columns, *target_kind(target).columns) if kind_of(column).holds_words]
    may_hide_a_class = not all(Notation().number(level) is not None for level in target.class_of)
    findings += missing_word_findings(
        [c for c in categories if may_hide_a_class or c.name != target.column], table.cells
    )

    dataset = labelled_rows(table, schema, target, settings, group, parsed, chosen)
    about_rows = dataset.findings[len(table.findings) :]
    findings = [*table.findings, *findings, *about_rows]
    schema = with_ranks(schema, dataset.features)
    return replace(dataset, schema=with_profiles(schema, dataset.features), findings=findings)


def _without_totals(table: Table, notation: Notation) -> Table:
    """A last row that is called a total, and that holds the sum of some column."""
    cells = table.cells
    if len(cells) < 3 or not any(_TOTAL.fullmatch(plain_text(str(cell))) for cell in cells.iloc[-1]):
        return table
    for place in range(cells.shape[1]):
        values = np.nan_to_num(Distinct.of(cells.iloc[:, place], notation).values(), posinf=0, neginf=0)
        above, last = values[:-1], values[-1]
        if last and np.count_nonzero(above) > 1 and math.isclose(last, above.sum(), rel_tol=1e-3):
            left_out = acted("totals", unit=cells.index.name, place=int(cells.index[-1]))
            return replace(table, cells=cells.iloc[:-1], findings=[*table.findings, left_out])
    return table


def _with_codes_in(
    table: Table, settings: DataSettings, time: str | None
) -> tuple[DataSettings, list[Finding], list[str]]:
    """Adds to `data.missing` the codes of the columns that are read before the features.

    Last come the codes that the target does not have here, but may have in a later table.
    """
    findings, unseen = [], []
    for key, name in {"data.target": settings.target, "data.event": settings.event, "split.time": time}.items():
        if not name:
            continue
        raw = RawColumn(table.find(name, key), table, settings, notation_of(settings))
        if raw.is_named_in("categorical"):
            continue
        column, found = strays.with_codes(Column(raw.name, "number"), raw)
        settings = replace(settings, missing=(*settings.missing, *(f"{raw.name}={code}" for code in column.markers)))
        findings += found
        unseen += strays.as_markers(column.codes) if key == "data.target" else []
    return settings, findings, unseen


def _with_missing_in(name: str, table: Table, settings: DataSettings) -> Table:
    """Empties the cells that `data.missing` marks, in a column that is read apart from the features."""
    is_missing = as_numbers(name, table, settings).distinct(table.cells[name], notation_of(settings)).codes < 0
    return replace(table, cells=table.cells.assign(**{name: table.cells[name].mask(is_missing)}))


def _feature_names(
    table: Table, target: Target, settings: DataSettings, group: str | None, time: str | None
) -> list[str]:
    for key in ("keep", "categorical", *ON_REQUEST):
        named = getattr(settings, key)
        for name in () if named == "auto" else named:
            table.find(name, f"data.{key}")
    unused = {column.name for column in target_kind(target).columns}
    unused |= {table.find(name, "data.drop") for name in settings.drop}
    for key, special in {"split.time": time, "split.group": None if group == NEAR_COPIES else group}.items():
        if special and not _is_asked_for(RawColumn(table.find(special, key), table, settings, notation_of(settings))):
            unused.add(table.find(special, key))
    if settings.weight:
        unused.add(table.find(settings.weight, "data.weight"))
    names = [str(name) for name in table.cells if name not in unused]
    if len(names) > limits.ENCODED_COLUMNS:
        raise UserError(f"{table.name} has {len(names):,} columns; the limit is {limits.ENCODED_COLUMNS:,}.")
    return names


def _is_asked_for(raw: RawColumn) -> bool:
    """As a date, by name as text, or with `data.keep` as a number such as a year."""
    if raw.is_named_in("keep") and not raw.profile.words:
        return True
    is_a_date = raw.is_auto("dates") and KINDS["date"].recognises(raw)
    return is_a_date or any(map(raw.is_named_in, ON_REQUEST))


def _find_schema(
    table: Table, names: list[str], settings: DataSettings, notation: Notation, formulas: Formulas
) -> tuple[Schema, list[Finding], Parsed, Chosen]:
    columns, findings, parsed, chosen = [], [], {}, []
    sources = {column.name: column for column in formulas.sources}
    for name in names:
        raw = RawColumn(name, table, settings, notation)
        column, about_it = choose_kind(raw)
        source = sources.get(name)
        if column and source and source.kind != ("category" if kind_of(column).holds_words else column.kind):
            column, about_it = KINDS[source.kind].learn(raw)  # an export has one input for both
        findings += about_it
        chosen.append((raw, column))
        if column:
            columns.append(column)
            parsed[name] = parsed_cells(raw, column)
    # A column that is made of features tells no rows apart, and so must not move the split.
    features = {column.name for column in columns}
    chosen = [pair for pair in chosen if not (pair[0].is_derived and _is_made_of(features, pair[0].name, formulas))]
    return Schema(tuple(columns), notation, formulas), findings, parsed, chosen


def _is_made_of(features: set[str], name: str, formulas: Formulas) -> bool:
    return all(source.name in features for source in formulas.sources_of([name]))


def derived_table(table: Table, schema: Schema, settings: DataSettings) -> Table:
    """A further labelled table as a model's formulas leave it, ready for `labelled_rows`."""
    return with_formulas(_without_totals(table, schema.notation), schema.formulas, settings, schema.notation)


def known_levels(schema: Schema, target: Target) -> KnownLevels:
    """By column, the words that it had in training. A column that holds words but kept no list of them is absent."""
    listed = [column for column in schema.inputs if column.spellings or not kind_of(column).holds_words]
    return {target.column: list(target.class_of), **{column.name: list(column.spellings) for column in listed}}


def labelled_rows(
    table: Table,
    schema: Schema,
    target: Target,
    settings: DataSettings,
    group: str | None,
    parsed: Parsed | None = None,
    chosen: Chosen = (),
) -> Dataset:
    """Read the rows that have a label by a schema that is already known."""
    notation = schema.notation
    table = _without_weight_0(_without_totals(table, notation), notation, settings)
    has_label, labels = target_kind(target).read(table, notation, settings)
    if not has_label.any():
        raise UserError(f"No row of {table.name} has a label in {target.column!r}.")
    findings = list(table.findings)
    if not has_label.all():
        findings.append(acted("no_label", target.column, rows=int((~has_label).sum())))
        table = replace(table, cells=table.cells[has_label])
    findings += target_kind(target).findings(table, notation)

    others, weights = target_kind(target).columns, None
    if settings.weight:
        column = as_numbers(table.find(settings.weight, "data.weight"), table, settings)
        weights = _read_weights(table, column, notation, settings)
        others.append(column)
    others += schema.formulas.sources  # the table has the derived columns already
    features = read_features(table, replace(schema, formulas=Formulas()), settings, others, parsed)

    compared = compared_columns([pair for pair in chosen if pair[0].name != group], features)
    repeats, about_repeats = leaks.group_repeats(compared)
    groups = read_groups(table, group, compared, repeats, settings, notation)
    findings += about_repeats + groups.findings
    return Dataset(features, labels, groups.numbers, schema, target, findings, table, compared, groups.names, weights)


def _without_weight_0(table: Table, notation: Notation, settings: DataSettings) -> Table:
    """Such rows go before any other cell is read, so that they can have no effect."""
    if not settings.weight:
        return table
    column = as_numbers(table.find(settings.weight, "data.weight"), table, settings)
    for key, name in {"data.target": settings.target, settings.ending_key: settings.ending}.items():
        if name and column.name == table.find(name, key):
            raise UserError(f"data.weight and {key} both name {column.name!r}. Name another column.")
    is_0 = column.distinct(table.cells[column.name], notation).values() == 0
    if is_0.all():
        raise UserError(f"data.weight names {column.name!r}, which is 0 in every row. Name another column.")
    if not is_0.any():
        return table
    left_out = acted("zero_weight", column.name, rows=int(is_0.sum()))
    return replace(table, cells=table.cells[~is_0], findings=[*table.findings, left_out])


def _read_weights(table: Table, column: Column, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    weights = read_numbers(table, column, notation, settings)
    unfit = np.isnan(weights) | (weights < 0)
    if unfit.any():
        row = int(unfit.argmax())
        found = "is empty" if np.isnan(weights[row]) else f"has {weights[row]:g}"
        raise UserError(
            f"data.weight names {column.name!r}, but {table.cells.index.name} {table.cells.index[row]} {found} "
            "there. Give every labelled row a weight of 0 or more."
        )
    return weights
