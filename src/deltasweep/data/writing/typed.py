"""Columns for the formats that store types: numbers as numbers, and codes as the text that they are."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deltasweep.portable.cells import GAPS, plain_text

# No zero or plus in front, and no more whole digits than a spreadsheet keeps: 007, +4930123 and long ids are text.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(MARK[0-9]+)?([eE][+-][0-9]{1,2})?"
_NOT_ONE_TYPE = (pa.ArrowException, OverflowError, TypeError, ValueError)


def with_numbers(table: pd.DataFrame, decimal: str, as_text: Collection[str]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for place, name in enumerate(table.columns):
        column = table.iloc[:, place]
        if isinstance(column.dtype, pd.StringDtype) and name not in as_text:
            table.isetitem(place, _numbers_or_text(column, decimal))
    return table


def _numbers_or_text(column: pd.Series, decimal: str) -> pd.Series:
    """The column as numbers if nothing is lost that way. Markers such as NA among them stay as they are."""
    codes, distinct = pd.factorize(column.str.strip())
    is_number = np.asarray(distinct.str.fullmatch(_PLAIN_NUMBER.replace("MARK", re.escape(decimal))), dtype=bool)
    words = distinct[~is_number]
    if not is_number.any() or not all(map(_is_gap, words)):
        return column
    written = distinct[is_number].str.replace(decimal, ".")
    numbers = written.astype("float64" if written.str.contains("[.eE]").any() else "int64")
    if numbers[written.str.contains(r"\..*[1-9]")].has_duplicates:  # 250.1 and 250.10 are two codes
        return column
    if is_number.all() and not column.hasnans:
        return pd.Series(numbers.to_numpy()[codes], index=column.index)
    cells = np.array([*distinct, None], dtype=object)
    cells[np.flatnonzero(is_number)] = numbers.to_numpy()
    return pd.Series(cells[codes], index=column.index, dtype=object)


def _is_gap(cell: Any) -> bool:
    return isinstance(cell, str) and plain_text(cell) in GAPS


def to_parquet(table: pd.DataFrame) -> bytes:
    if table.columns.has_duplicates:
        raise ValueError(f"Parquet cannot hold two columns named {table.columns[table.columns.duplicated()][0]!r}")
    table = table.copy(deep=False)
    for name in table.columns:
        if table[name].dtype == object:
            table[name] = _of_one_type(table[name])
    content: bytes = table.to_parquet(index=False)
    return content


def _of_one_type(column: pd.Series) -> pd.Series:
    """Numbers, dates or booleans with nulls for their gaps. Any other mixture becomes text."""
    cells = [None if _is_gap(cell) else cell for cell in column]
    try:
        values = pa.array(cells, from_pandas=True)
    except _NOT_ONE_TYPE:
        return column.astype("string")
    if pa.types.is_string(values.type) or pa.types.is_null(values.type):
        return column.astype("string")
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return values.to_pandas(types_mapper=nullable.get).set_axis(column.index)
