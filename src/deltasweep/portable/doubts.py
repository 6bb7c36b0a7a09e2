"""The new rows whose predictions deserve less trust. Each kind of column has its own reasons, and the rest are here."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns.base import Column, Doubt, Values
from .model import Model
from .schema import Schema


def find_doubts(model: Model, rows: pd.DataFrame, features: pd.DataFrame, schema: Schema | None = None) -> list[Doubt]:
    """`features` are what the model has read from the raw `rows`: by `schema`, if that is not quite its own."""
    schema = schema or model.schema
    values = {name: column.values for name, column in features.items()}
    return doubts_about(model, schema, rows, schema.cells(rows), values)


def doubts_about(
    model: Model, schema: Schema, rows: pd.DataFrame, cells: list[pd.Series], values: Values
) -> list[Doubt]:
    """For a caller that has the columns at hand. To take them out of a frame is most of the work for one row."""
    gaps = np.array([pd.isna(its) for its in values.values()]).T
    doubts = list(_nearly_empty(model.schema, gaps))
    absent = model.schema.absent(rows)
    for n, column in enumerate(model.schema.columns):
        if column.name in absent:
            doubts.append(
                Doubt(np.ones(len(rows), bool), f"absent column: {column.name}", "absent_column", (column.name,))
            )
            continue
        codings = model.codings[column.name]
        doubts += _unusual_gaps(model, column, gaps[:, n])
        doubts += codings[0].doubts(column, codings, cells[n], values)
    if schema.formulas:
        derived = {its.name: its.to_numpy() for its in cells if its.name in schema.derived}
        doubts += schema.formulas.doubts(rows, derived, schema.notation)
    return doubts


def marks(doubts: list[Doubt], rows: int) -> NDArray[np.object_]:
    """By row, its marks as one text, which is empty for most."""
    texts = np.full(rows, "", dtype=object)
    for doubt in doubts:
        texts[doubt.rows & (texts != "")] += "; "
        texts[doubt.rows] += doubt.mark
    return texts


def fewest_filled(schema: Schema) -> float:
    """A row with fewer cells is nearly empty. It is half of what the average training row had."""
    return sum(1 - column.gap_share for column in schema.columns) / 2


def gaps_beyond_chance(column: Column) -> float:
    """If so many rows all lack the column, that is no chance, provided that it was mostly filled in training."""
    return 5 if column.gap_share < 0.5 else np.inf


def _nearly_empty(schema: Schema, gaps: NDArray[np.bool_]) -> Iterator[Doubt]:
    filled = (~gaps).sum(1)
    empty = filled == 0
    if empty.any():
        yield Doubt(empty, "empty row", "empty_row")
    sparse = ~empty & (filled < fewest_filled(schema))
    if sparse.any():
        yield Doubt(sparse, "nearly empty row", "nearly_empty_row")


def _unusual_gaps(model: Model, column: Column, gaps: NDArray[np.bool_]) -> Iterator[Doubt]:
    if len(gaps) >= gaps_beyond_chance(column) and gaps.all():
        yield Doubt(gaps, f"empty column: {column.name}", "empty_column", (column.name,))
    if (effect := model.rule.about_a_gap(column)) and gaps.any():
        values = {"share_in_training": column.gap_share, "interval": effect}
        yield Doubt(gaps, f"unusual gap: {column.name}", "unusually_missing", (column.name,), values)
