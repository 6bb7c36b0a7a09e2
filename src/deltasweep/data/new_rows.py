"""Rows that a trained model is to predict, or to be scored on, and the doubts about them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.data.columns.number import notation_of, read_features
from deltasweep.data.columns.profile import as_categories
from deltasweep.data.dataset import Dataset
from deltasweep.data.formats import format_of
from deltasweep.data.formulas import inside_where, with_room_for
from deltasweep.data.loading import derived_table, known_levels, labelled_rows
from deltasweep.data.reading.files import read_grid
from deltasweep.data.reading.grid import Grid
from deltasweep.data.reading.table import Table, read_table, table_of
from deltasweep.data.targets import target_kind
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, from_doubts, note, warning
from deltasweep.portable.cells import marked_numbers, plain_text
from deltasweep.portable.columns.base import Column, Doubt
from deltasweep.portable.doubts import find_doubts, marks
from deltasweep.portable.model import Model, Progress
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings


def settings_for(model: Model, keys: Mapping[str, Any]) -> DataSettings:
    """`keys` are those of `data`. The decimal mark and the target's name are the model's, unless they are given."""
    notation, formulas = model.schema.notation, model.schema.formulas
    learned = {
        "target": model.target.column,
        "decimal": notation.decimal,
        "thousands": None if notation.grouped else "none",
        "derive": formulas.derive,
        "where": formulas.where,
    }
    settings = DataSettings.of(learned | {key: value for key, value in keys.items() if value is not None})
    if (settings.derive, settings.where) != (formulas.derive, formulas.where):
        raise UserError("A trained model keeps its own data.derive and data.where. Leave them out.")
    return settings


def read_ahead(path: Path, keys: Mapping[str, Any]) -> Grid | None:
    """A text file is cut into cells in the same way for any model. A fault is left for `read_new_table` to tell."""
    with suppress(UserError):
        if format_of(path.name) == "text":
            return read_grid(path, DataSettings.of({key: value for key, value in keys.items() if value is not None}))
    return None


def read_new_table(
    source: str | Path | pd.DataFrame, model: Model, settings: DataSettings, grid: Grid | None = None
) -> Table:
    """Empty rows are kept, so that predictions line up with the input."""
    if not isinstance(source, str | Path):
        return table_of(source, settings, keep_empty_rows=True)
    expected = [settings.target, *(column.name for column in model.schema.inputs)]
    levels = known_levels(model.schema, replace(model.target, column=settings.target))
    path = Path(source).expanduser()
    return read_table(path, settings, expected, model.header, keep_empty_rows=True, levels=levels, grid=grid)


def read_rows(model: Model, table: Table, settings: DataSettings) -> tuple[pd.DataFrame, list[Doubt]]:
    """The features, and the doubts about them."""
    schema = _schema_in(table, model, settings)
    features = read_features(table, schema, settings, schema.formulas.sources)
    return features, find_doubts(model, table.cells, features, schema)


def rows_for_drift(model: Model, table: Table, settings: DataSettings) -> Table:
    """Those of the model's `data.where`, as its training rows were."""
    schema = _schema_in(table, model, settings)
    return inside_where(table, schema.formulas, settings, schema.notation, labelled=False)


def predict_table(
    model: Model,
    table: Table,
    settings: DataSettings,
    progress: Progress | None = None,
    explain: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    watch: Callable[[pd.DataFrame, pd.DataFrame, list[Doubt]], list[Finding]] | None = None,
) -> tuple[pd.DataFrame, list[Finding]]:
    """The table's cells with the predictions after them, and the findings.

    `explain` adds columns. `watch` adds findings, from the features, the predictions and the doubts.
    """
    features, doubts = read_rows(model, table, settings)
    predictions = model.predict_features(features, progress)
    findings = [*table.findings, *_about_new_rows(table, settings, doubts)]
    findings += watch(features, predictions, doubts) if watch else []
    findings += [note("predicted_unit", name, unit=unit) for name, unit in _unit_of_predictions(model).items()]
    if explain:
        predictions = pd.concat([predictions, explain(features)], axis=1)
    if doubts:
        predictions["warning"] = marks(doubts, len(predictions))

    cells = table.cells
    for name in cells.columns.intersection(predictions.columns):
        kept = f"input_{name}"
        while kept in cells:
            kept = f"input_{kept}"
        cells = cells.rename(columns={name: kept})
        findings.append(acted("renamed_column", name, kept=kept))
    return pd.concat([cells, predictions], axis=1), findings


def _unit_of_predictions(model: Model) -> dict[str, str]:
    return model.target.units if model.target.kind == "regression" else {}


def labelled_table(model: Model, table: Table, settings: DataSettings, group: str | None = None) -> Dataset:
    """The rows that have a label, read as the model reads them."""
    schema = _schema_in(table, model, settings)
    table = derived_table(table, schema, settings)
    target, about_labels = target_kind(model.target).in_table(table, settings, schema.notation)
    dataset = labelled_rows(table, schema, target, settings, group)
    doubts = doubts_about_labelled(model, dataset)
    findings = [*dataset.findings, *about_labels, *_about_new_rows(table, settings, doubts)]
    return replace(dataset, findings=findings)


def doubts_about_labelled(model: Model, dataset: Dataset) -> list[Doubt]:
    """Its findings have told of `data.where` already."""
    doubts = find_doubts(model, dataset.table.cells, dataset.features, dataset.schema)
    return [doubt for doubt in doubts if doubt.code != "where_unchecked"]


def _schema_in(table: Table, model: Model, settings: DataSettings) -> Schema:
    """The model's columns, as this table writes them."""
    try:
        model.schema.places(table.cells)
    except UserError as error:
        raise UserError(f"{error}{table.about_other_sheets}") from None
    formulas = model.schema.formulas
    names = {plain_text(name): name for name in table.cells}
    with_derived = with_room_for(formulas.trees, table.without(formulas.trees))

    def as_written(column: Column) -> Column:
        name = column.name if column.name in formulas.trees else names.get(plain_text(column.name), column.name)
        given = as_categories(name, with_derived, settings)
        real = marked_numbers(given.not_missing, model.schema.notation)
        codes = tuple(code for code in column.codes if code not in real)
        return replace(column, markers=column.markers + given.markers, codes=codes)

    notation = replace(notation_of(table.with_its_mark(settings)), format_1=model.schema.notation.format_1)
    sources = tuple(map(as_written, formulas.sources))
    return Schema(tuple(map(as_written, model.schema.columns)), notation, replace(formulas, sources=sources))


def _about_new_rows(table: Table, settings: DataSettings, doubts: list[Doubt]) -> list[Finding]:
    guessed = [warning("no_header", *table.header)] if table.header and not settings.columns else []
    return guessed + from_doubts(doubts)
