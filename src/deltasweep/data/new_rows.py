"""Rows that a trained model is to predict, or to be scored on."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.data.dataset import Dataset
from deltasweep.data.doubts import Doubt, find_doubts, marks
from deltasweep.data.loading import labelled_rows
from deltasweep.data.markers import markers_for
from deltasweep.data.reading.numbers import notation_of, read_features
from deltasweep.data.reading.table import Table, read_table, table_of
from deltasweep.data.target import find_classes
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.portable.levels import Levels
from deltasweep.portable.model import Model, Progress
from deltasweep.portable.schema import Schema, Target
from deltasweep.settings import DataSettings
from deltasweep.support.wording import listing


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
    return read_table(Path(source).expanduser(), settings, expected, model.header, keep_empty_rows=True)


def predict_table(
    model: Model,
    table: Table,
    settings: DataSettings,
    progress: Progress | None = None,
    explain: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table's cells with the predictions after them, and the warnings. `explain` adds columns."""
    features = read_features(table, _schema_in(table, model, settings), settings)
    predictions = model.predict_features(features, progress)
    if explain:
        predictions = pd.concat([predictions, explain(features)], axis=1)
    doubts = find_doubts(model, table.cells, features)
    if doubts:
        predictions["warning"] = marks(doubts, len(predictions))
    warnings = [*table.notices, *_warnings(table, settings, doubts)]

    cells = table.cells
    for name in cells.columns.intersection(predictions.columns):
        kept = f"input_{name}"
        while kept in cells:
            kept = f"input_{kept}"
        cells = cells.rename(columns={name: kept})
        warnings.append(f"The input's column {name!r} is kept as {kept!r}.")
    return pd.concat([cells, predictions], axis=1), warnings


def labelled_table(model: Model, table: Table, settings: DataSettings, group: str | None = None) -> Dataset:
    """The rows that have a label, read as the model reads them. The warnings are among the notices."""
    schema = _schema_in(table, model, settings)
    target = _target_in(table, model, settings, schema.notation)
    dataset = labelled_rows(table, schema, target, settings, group)
    doubts = find_doubts(model, dataset.table.cells, dataset.features)
    notices = [*dataset.notices, *_swapped_labels(model.target, target), *_warnings(table, settings, doubts)]
    return replace(dataset, notices=notices)


def _schema_in(table: Table, model: Model, settings: DataSettings) -> Schema:
    """The model's columns, as this table writes them."""
    columns = []
    for column, place in zip(model.schema.columns, model.schema.places(table.cells), strict=True):
        markers = markers_for(table.cells.columns[place], table, settings)
        columns.append(replace(column, markers=column.markers + markers))
    notation = replace(notation_of(settings), format_1=model.schema.notation.format_1)
    return Schema(tuple(columns), notation)


def _target_in(table: Table, model: Model, settings: DataSettings, notation: Notation) -> Target:
    """The model's target, under this table's column name, markers and positive labels."""
    name = table.find(settings.target, "data.target")
    target = replace(model.target, column=name, markers=[*model.target.markers, *markers_for(name, table, settings)])
    if not settings.positive:
        return target
    if len(target.classes) != 2:
        has = f"has {len(target.classes)}" if target.classes else "predicts a number"
        raise UserError(f"data.positive needs a model of two classes, and this one {has}.")
    as_in_training = replace(
        settings, categorical=(name,) if target.as_written else (), not_missing=tuple(target.not_missing)
    )
    return replace(target, class_of=find_classes(table, as_in_training, notation).class_of)


def _swapped_labels(trained: Target, given: Target) -> list[str]:
    known = Levels(trained.class_of, trained.as_written, Notation())
    swapped = [level for level, n in given.class_of.items() if n > trained.class_of.get(known.find(level), n)]
    if not swapped:
        return []
    return [
        f"By data.positive, this file's {listing(swapped)} is scored as the model's positive class, "
        f"{trained.classes[1]}. In training it was negative."
    ]


def _warnings(table: Table, settings: DataSettings, doubts: list[Doubt]) -> list[str]:
    warnings = [doubt.warning for doubt in doubts]
    if table.header and not settings.columns:
        warnings.insert(0, f"The file has no header, so its columns are taken to be {listing(table.header, 30)}.")
    return warnings
