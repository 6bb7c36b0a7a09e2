"""A table as CSV. Arrow handles whole columns; Python sees only the cells that need a quote or an apostrophe."""

import re
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deltasweep.data.formats import change_cells, escape_formula

_CELLS_AT_ONCE = 1_000_000
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def csv_pieces(table: pd.DataFrame, separator: str) -> Iterator[bytes]:
    names = [_written(str(name), separator) for name in table.columns]
    yield (separator.join(names) + "\n").encode()
    columns = [_as_arrow(column) for _, column in table.items()]
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    for start in range(0, len(table), step):
        cells = [_as_text(column.slice(start, step).combine_chunks(), separator) for column in columns]
        lines = pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))
        yield ("\n".join(lines.to_pylist()) + "\n").encode()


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
