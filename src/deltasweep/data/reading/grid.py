"""What the reader of each format gives: rows of plain cells, of which nothing is interpreted yet."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.settings import limits

_MAY_HOLD_ANYTHING = ("bytes", "mixed", "mixed-integer", "unknown-array")  # of pandas' `infer_dtype`
ValueLabels = dict[Any, str]  # by code


@dataclass(frozen=True)
class Grid:
    cells: pd.DataFrame  # the index holds the line or row numbers
    named: bool = False  # whether the format stores names; if not, a header is among the rows
    separator: str | None = None
    other_sheets: tuple[str, ...] = ()
    blank_lines: list[int] = field(default_factory=list)  # of a text file; they are no rows
    findings: list[Finding] = field(default_factory=list)
    value_labels: dict[int, ValueLabels] = field(default_factory=dict)  # by the column's place
    orders: dict[int, list[Any]] = field(default_factory=dict)  # the categories of each ordered column, lowest first


class Title(UserError):
    """Lines above the header. `read_table` tries the file without them, and gives this message if that fails."""

    def __init__(self, message: str, last_line: int, *, sure: bool) -> None:
        super().__init__(message)
        self.last_line = last_line
        self.sure = sure  # if not, only a header with a known name proves that they were a title


def check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise UserError(f"{name} is over the limit of {limits.FILE_BYTES // 2**30} GB. Use a sample of it.")


def check_width(name: str, width: int) -> None:
    if width > limits.FILE_COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {limits.FILE_COLUMNS:,}.")


def is_blank(column: pd.Series) -> NDArray[np.bool_]:
    if column.dtype.kind in "iuf":
        return np.asarray(pd.isna(column.array))
    codes, cells = pd.factorize(column.array)
    blank = [isinstance(cell, str) and not cell.strip() for cell in cells.tolist()]
    return np.asarray(np.array([*blank, True])[codes])  # the code of a null is -1


def empty_rows(cells: pd.DataFrame) -> NDArray[np.bool_]:
    """Each column is asked only about the rows that are blank so far."""
    empty = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        empty[empty] = is_blank(column if empty.all() else column[empty])
        if not empty.any():
            break
    return empty


def as_pandas(frame: Any) -> pd.DataFrame | None:
    """A data frame of any library that narwhals knows, such as Polars or Arrow. None if it is no data frame."""
    if isinstance(frame, pd.DataFrame):
        return frame
    import narwhals.stable.v2 as narwhals

    known = narwhals.from_native(frame, pass_through=True)
    if isinstance(known, narwhals.LazyFrame):
        known = known.collect()
    return pandas_of(known.to_arrow()) if isinstance(known, narwhals.DataFrame) else None


def pandas_of(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(integer_object_nulls=True)  # as floats, long integers would lose digits


def typed_grid(name: str, frame: pd.DataFrame, lines: pd.Index | None = None) -> Grid:
    """Columns that come with names and types. The frame's index gives way to `lines`, or to numbers from 1."""
    check_width(name, frame.shape[1])
    cells = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row") if lines is None else lines)
    dtypes = frame.dtypes.tolist()
    for place, dtype in enumerate(dtypes):
        if not isinstance(dtype, pd.StringDtype) and dtype not in (np.float64, np.int64):
            cells.isetitem(place, _plain_column(cells.iloc[:, place]))
    cells.columns = pd.Index([plain_name(name) for name in frame.columns.to_numpy(object)], dtype=object)
    ordered = {n: dtype for n, dtype in enumerate(dtypes) if getattr(dtype, "ordered", False)}
    return Grid(cells, named=True, orders={n: dtype.categories.tolist() for n, dtype in ordered.items()})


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
            levels = levels.astype(object)  # beside a missing value they would become floats, and lose digits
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
