"""Rows that a trained model is to predict, or to be scored on, and the doubts about them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.data.columns.number import notation_of, read_features
from deltasweep.data.columns.profile import as_categories
from deltasweep.data.dataset import Dataset
from deltasweep.data.loading import known_levels, labelled_rows
from deltasweep.data.reading.table import Table, read_table, table_of
from deltasweep.data.targets import target_kind
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, from_doubts, note, warning
from deltasweep.portable.cells import marked_numbers
from deltasweep.portable.columns.base import Doubt
from deltasweep.portable.doubts import find_doubts, marks
from deltasweep.portable.model import Model, Progress
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings


def settings_for(model: Model, keys: Mapping[str, Any]) -> DataSettings:
    """`keys` are those of `data`. The decimal mark and the target's name are the model's, unless they are given."""
    notation = model.schema.notation
    learned = {
        "target": model.target.column,
        "decimal": notation.decimal,
        "thousands": None if notation.grouped else "none",
    }
    given = {key: value for key, value in keys.items() if value is not None}
    return DataSettings.of(learned | given)


def read_new_table(source: str | Path | pd.DataFrame, model: Model, settings: DataSettings) -> Table:
    """Empty rows are kept, so that predictions line up with the input."""
    if not isinstance(source, str | Path):
        return table_of(source, settings, keep_empty_rows=True)
    expected = [settings.target, *(column.name for column in model.schema.columns)]
    levels = known_levels(model.schema, replace(model.target, column=settings.target))
    return read_table(Path(source).expanduser(), settings, expected, model.header, keep_empty_rows=True, levels=levels)


def read_rows(model: Model, table: Table, settings: DataSettings) -> tuple[pd.DataFrame, list[Doubt]]:
    """The features, and the doubts about them."""
    features = read_features(table, _schema_in(table, model, settings), settings)
    return features, find_doubts(model, table.cells, features)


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
    target, about_labels = target_kind(model.target).in_table(table, settings, schema.notation)
    dataset = labelled_rows(table, schema, target, settings, group)
    doubts = find_doubts(model, dataset.table.cells, dataset.features)
    findings = [*dataset.findings, *about_labels, *_about_new_rows(table, settings, doubts)]
    return replace(dataset, findings=findings)


def _schema_in(table: Table, model: Model, settings: DataSettings) -> Schema:
    """The model's columns, as this table writes them."""
    try:
        found = model.schema.cells(table.cells)
    except UserError as error:
        raise UserError(f"{error}{table.about_other_sheets}") from None
    columns = []
    for column, cells in zip(model.schema.columns, found, strict=True):
        given = as_categories(str(cells.name), table, settings)
        real = marked_numbers(given.not_missing, model.schema.notation)
        codes = tuple(code for code in column.codes if code not in real)
        columns.append(replace(column, markers=column.markers + given.markers, codes=codes))
    notation = replace(notation_of(table.with_its_mark(settings)), format_1=model.schema.notation.format_1)
    return Schema(tuple(columns), notation)


def _about_new_rows(table: Table, settings: DataSettings, doubts: list[Doubt]) -> list[Finding]:
    guessed = [warning("no_header", *table.header)] if table.header and not settings.columns else []
    return guessed + from_doubts(doubts)
