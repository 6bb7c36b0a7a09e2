"""Writes a table so that a spreadsheet shows its text as text, and a failure spoils no existing file."""

import datetime
import io
import math
import re
import string
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deltasweep.data.formats import change_cells, escape_for_workbook, escape_formula, format_of, suffix_of
from deltasweep.data.outputs import save
from deltasweep.errors import UserError, cause_of
from deltasweep.portable.cells import GAPS, plain_text

_CELLS_AT_ONCE = 1_000_000
_HARMLESS = f"{string.ascii_letters}{string.digits}._".encode()  # anywhere in a cell
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"
# No zero or plus in front, and no more whole digits than a spreadsheet keeps: 007, +4930123 and long ids are text.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(MARK[0-9]+)?([eE][+-][0-9]{1,2})?"
_NOT_ONE_TYPE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_SHEET_ROWS = 1_048_575  # under the header
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay as they are."""
    return b"".join(_csv_pieces(table, ","))


def check_output(path: Path) -> None:
    """Refuse a format that cannot be written. It may be asked before any work is done."""
    if format_of(path.name) not in ("text", "parquet") and suffix_of(path.name) != ".xlsx":
        raise UserError(f"Could not write {path}: the formats are .csv, .tsv, .xlsx and .parquet.")


def write_table(table: pd.DataFrame, path: Path, *, decimal: str | None = None, as_text: Collection[str] = ()) -> None:
    """Write the format that the path names.

    `decimal` is given for cells that come from a text file, and is that file's decimal mark. In a workbook or
    Parquet file, a column of plain numbers then becomes numbers, unless `as_text` names it.
    """
    check_output(path)
    if decimal and format_of(path.name) != "text":
        table = _with_numbers(table, decimal, as_text)
    pieces: Iterable[bytes]
    try:
        if format_of(path.name) == "workbook":
            pieces = [_to_workbook(table)]
        elif format_of(path.name) == "parquet":
            pieces = [_to_parquet(table)]
        else:
            pieces = _csv_pieces(table, "\t" if suffix_of(path.name) == ".tsv" else ",")
        save(pieces, path)
    except (OSError, ValueError) as error:
        raise UserError(f"Could not write {path} ({cause_of(error)}). Choose another output.") from None


def _csv_pieces(table: pd.DataFrame, separator: str) -> Iterator[bytes]:
    """Arrow handles whole columns; Python sees only the cells that need a quote or an apostrophe.

    `DataFrame.to_csv` takes three times as long: 0.34 s against 0.12 s for 20,000 rows of 20 columns.
    """
    names = [_written(str(name), separator) for name in table.columns]
    yield (separator.join(names) + "\n").encode()
    columns = [_as_arrow(column) for _, column in table.items()]
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))

    def piece(start: int) -> bytes:
        cells = [_as_text(column.slice(start, step).combine_chunks(), separator) for column in columns]
        lines = pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))
        return _joined(lines, "\n") + b"\n"

    with ThreadPoolExecutor(2) as pool:  # Arrow works without Python's lock
        yield from pool.map(piece, range(0, len(table), step))


def _joined(texts: pa.Array, separator: str) -> bytes:
    in_one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return bytes(pc.binary_join(in_one_list, pa.scalar(separator, pa.large_string()))[0].as_buffer())


def _as_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Numbers as they are, and everything else as text."""
    if column.dtype.kind not in "fiu":
        column = column.astype("str")
    cells = pa.array(column, from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _as_text(column: pa.Array, separator: str) -> pa.Array:
    text = column.cast(pa.large_string()).fill_null("")
    if pa.types.is_integer(column.type):
        return text
    if pa.types.is_floating(column.type):
        if pc.any(pc.equal(column, pc.floor(column))).as_py():
            return pc.replace_substring_regex(text, r"^(-?[0-9]+)$", r"\1.0")  # Arrow writes 1.0 as 1
        return text
    if not _joined(text, "").translate(None, _HARMLESS):
        return text
    distinct = text.dictionary_encode()
    cells = distinct.dictionary
    doubtful = pc.match_substring_regex(cells, rf"""^[\pZ\pC'=+\-@]|["\r\n{re.escape(separator)}]""")
    doubtful = pc.and_not(doubtful, pc.match_substring_regex(cells, _NEGATIVE_NUMBER))
    if not pc.any(doubtful).as_py():
        return text
    return change_cells(cells, doubtful, lambda cell: _written(cell, separator)).take(distinct.indices)


def _written(cell: str, separator: str) -> str:
    cell = escape_formula(cell)
    if cell.startswith(" ") or any(mark in cell for mark in (separator, '"', "\n", "\r")):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _with_numbers(table: pd.DataFrame, decimal: str, as_text: Collection[str]) -> pd.DataFrame:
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


def _to_parquet(table: pd.DataFrame) -> bytes:
    if table.columns.has_duplicates:
        raise ValueError(f"Parquet cannot hold two columns named {table.columns[table.columns.duplicated()][0]!r}")
    table = table.copy(deep=False)
    for name in table.columns:
        if table[name].dtype == object:
            table[name] = _of_one_type(table[name])
    return bytes(table.to_parquet(index=False))


def _of_one_type(column: pd.Series) -> pd.Series:
    """Numbers, dates or booleans with nulls for their missing values. Any other mixture becomes text."""
    cells = [None if _is_gap(cell) else cell for cell in column]
    try:
        values = pa.array(cells, from_pandas=True)
    except _NOT_ONE_TYPE:
        return column.astype("string")
    if pa.types.is_string(values.type) or pa.types.is_null(values.type):
        return column.astype("string")
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return values.to_pandas(types_mapper=nullable.get).set_axis(column.index)


def _to_workbook(table: pd.DataFrame) -> bytes:
    """A value that a cell cannot hold as it is becomes text."""
    from openpyxl import Workbook  # slow to import

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise ValueError(
            f"a sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and this table has {len(table):,} "
            f"of {table.shape[1]:,}; .csv and .parquet have no such limit"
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
        if isinstance(value, str) and len(value) > _CELL_CHARACTERS:
            raise ValueError(
                f"a cell holds {_CELL_CHARACTERS:,} characters, and row {row} of {name[:50]!r} has {len(value):,}; "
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
            return len(str(abs(cell))) <= _CELL_DIGITS
        case float():
            return math.isfinite(cell)
        case Decimal():
            return cell.is_finite() and Decimal(f"{cell:.{_CELL_DIGITS}g}") == cell
        case datetime.date():
            return cell.year >= 1900 and getattr(cell, "tzinfo", None) is None
        case datetime.time():
            return cell.tzinfo is None
    return isinstance(cell, datetime.timedelta)


def _text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # openpyxl would take =A1 for a formula, and #N/A for an error
    return cell
