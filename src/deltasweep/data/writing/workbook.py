"""A table as an Excel workbook. A value that a cell cannot hold as it is becomes text."""

import datetime
import io
import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from deltasweep.data.formats import escape_for_workbook

_ROWS = 1_048_575  # under the header
_COLUMNS = 16_384
_CHARACTERS = 32_767
_DIGITS = 15


def to_workbook(table: pd.DataFrame) -> bytes:
    if len(table) > _ROWS or table.shape[1] > _COLUMNS:
        raise ValueError(
            f"a sheet holds {_ROWS:,} rows of {_COLUMNS:,} columns, and this table has {len(table):,} of "
            f"{table.shape[1]:,}; .csv and .parquet have no such limit"
        )
    columns = [_values(str(name), column) for name, column in table.items()]
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    for row in zip(*columns, strict=True):
        sheet.append([_text_cell(sheet, value) if isinstance(value, str) else value for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _values(name: str, column: pd.Series) -> list[Any]:
    values = [_storable(cell) for cell in [name, *column.tolist()]]
    for row, value in enumerate(values):
        if isinstance(value, str) and len(value) > _CHARACTERS:
            raise ValueError(
                f"a cell holds {_CHARACTERS:,} characters, and row {row} of {name[:50]!r} has {len(value):,}; "
                ".csv and .parquet have no such limit"
            )
    return values


def _storable(cell: Any) -> Any:
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    if pd.isna(cell) is True or (isinstance(cell, str) and not cell):
        return None
    return cell if _fits(cell) else escape_for_workbook(str(cell))


def _fits(cell: Any) -> bool:
    match cell:
        case int():
            return len(str(abs(cell))) <= _DIGITS
        case float():
            return math.isfinite(cell)
        case Decimal():
            return cell.is_finite() and Decimal(f"{cell:.{_DIGITS}g}") == cell
        case datetime.date():
            return cell.year >= 1900 and getattr(cell, "tzinfo", None) is None
        case datetime.time():
            return cell.tzinfo is None
    return isinstance(cell, datetime.timedelta)


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # openpyxl would take =A1 for a formula, and #N/A for an error
    return cell
