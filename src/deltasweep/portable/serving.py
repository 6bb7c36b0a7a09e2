"""Rows as a program or MLflow's server hands them over, as a DataFrame whose cells have lost nothing more."""

from typing import Any

import numpy as np
import pandas as pd

from . import UserError
from .schema import Column, Schema


def frame_of(rows: Any) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame) and np.dtype(object) not in set(rows.dtypes):
        return rows
    if hasattr(rows, "to_pandas"):  # Polars or Arrow, of which pandas itself would lose the names
        rows = rows.to_pandas(integer_object_nulls=True)
    if isinstance(rows, dict):
        rows = {name: np.atleast_1d(cells) for name, cells in rows.items()}
    # As a float, which pandas would make of it beside a null, a long integer loses digits.
    frame = pd.DataFrame(rows, dtype=object if isinstance(rows, list) else None).copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_object_dtype(dtype):
            cells = [_unwrapped(cell) for cell in frame.iloc[:, place]]
            frame.isetitem(place, pd.Series(cells, index=frame.index, dtype=object))
    return frame


def _unwrapped(cell: Any) -> Any:
    """For "instances" and "inputs", MLflow's server wraps each cell in an array, and only at times unwraps it."""
    if not isinstance(cell, np.ndarray):
        return cell
    return cell.item() if cell.size == 1 else str(cell)  # a list in a cell is text, as in training


def refuse_lost_words(schema: Schema, frame: pd.DataFrame) -> None:
    """The server reads a CSV body with pandas, which makes NaN of a category such as None, as it does of a gap."""
    for n, column in enumerate(schema.columns):
        if column.lost_words and column.blank_level is None and _may_have_lost_words(column, schema.cells(frame)[n]):
            word = column.lost_words[0]
            raise UserError(
                f"Column {column.name!r} has a NaN, which may be a gap or the category {word!r}: pandas reads both "
                f"so from CSV. Write a gap as '?', and in CSV put a space before {word}."
            )


def _may_have_lost_words(column: Column, cells: pd.Series) -> bool:
    if cells.isin(column.lost_words).any():  # they came through
        return False
    return any(isinstance(gap, float) for gap in cells[cells.isna()])  # None is JSON's null, a true gap
