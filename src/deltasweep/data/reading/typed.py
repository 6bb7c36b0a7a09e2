"""Columns that come with types, from a DataFrame or a file that stores one, as plain cells."""

from typing import Any

import pandas as pd

_MAY_HOLD_ANYTHING = ("bytes", "mixed", "mixed-integer", "unknown-array")  # of pandas' `infer_dtype`


def plain_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns under names that are text, without the index, and with the rows numbered from 1."""
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    columns = {place: _plain_column(frame.iloc[:, place]) for place in range(frame.shape[1])}
    cells = pd.DataFrame(columns, index=frame.index, copy=False)
    return cells.set_axis([plain_name(name) for name in frame.columns], axis=1)


def plain_name(name: Any) -> str:
    if isinstance(name, tuple):  # a header of several levels
        return " ".join(map(plain_name, name)).strip()
    return "" if pd.isna(name) else str(name)


def _plain_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _plain_column(column.cat.categories.to_series())
        if levels.dtype.kind in "iu" and column.hasnans:
            levels = levels.astype(object)  # beside a gap they would become floats, and lose digits
        return pd.Series(levels.array.take(column.cat.codes.to_numpy(), allow_fill=True), index=column.index)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        return column.astype(str).astype("float64")  # a float32's 0.1 is 0.1, not 0.10000000149
    if column.dtype.kind in "OSV" and pd.api.types.infer_dtype(column) in _MAY_HOLD_ANYTHING:
        return pd.Series([_plain_cell(cell) for cell in column], index=column.index, dtype=object)
    return column


def _plain_cell(cell: Any) -> Any:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell if pd.api.types.is_scalar(cell) else str(cell)
