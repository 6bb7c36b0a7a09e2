"""Text that is not quite regular, read record by record so that a fault can be named with its line."""

import csv
import io
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from deltasweep.data.reading.grid import check_width
from deltasweep.data.reading.shapes import Shapes, check_quotes, width_fault
from deltasweep.errors import UserError

_BATCH = 200_000  # cells held as Python strings at one time


class Columns(NamedTuple):
    cells: list[pa.ChunkedArray]
    lines: NDArray[np.int64]  # on which each row begins
    blank_lines: NDArray[np.int64]
    notices: list[str]


def read_irregular(name: str, text: bytes, separator: str, skipped: Sequence[int], has_header: bool) -> Columns:
    cells, shapes = _parse(name, text, separator)
    if not shapes.used.any():
        raise UserError(f"{name} has no rows.")
    check_width(name, shapes.usual_width)
    notices = []
    width = shapes.usual_width
    fault = width_fault(name, shapes, skipped)
    if fault and separator == "\t" and shapes.equally_filled:
        cells, shapes = _parse(name, text, separator, drop_blank_cells=True)
        width = shapes.usual_width
        notices.append(f"Read the runs of tabs in {name} as one separator, which gives every line {width} cells.")
    elif fault:
        if not (has_header and shapes.header_is_one_short):
            raise UserError(fault)
        cells, shapes = _parse(name, text, separator, shift_header=True)
        if width_fault(name, shapes, skipped) or not _has_row_names(cells, shapes, text):
            raise UserError(fault)
        notices.append(f"The header of {name} is one name short, so its first column is taken for R's row names.")
    check_quotes(name, text, separator, shapes)

    # A blank line is no row, except in a table of one column, where it is the only way to write a gap.
    is_row = (shapes.widths > 1) | (shapes.used > 0)
    if width == 1:
        is_row = shapes.lines <= shapes.lines[is_row][-1]
        is_row &= np.array([line not in skipped for line in shapes.lines.tolist()])
    columns = [_column(cells, shapes, place, is_row) for place in range(width)]
    return Columns(columns, shapes.lines[is_row], shapes.lines[~is_row], notices)


def _parse(
    name: str, text: bytes, separator: str, *, drop_blank_cells: bool = False, shift_header: bool = False
) -> tuple[pa.Array, Shapes]:
    """All cells in one array, and the shapes of the records that they make up."""
    lines: Iterable[str] = map(bytes.decode, io.BytesIO(text + b"\n"))  # only an open quote can swallow this last line
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    starts, widths = array("q", [1]), array("q")
    batch: list[str] = []
    batches = []
    try:
        for record in reader:
            if drop_blank_cells:
                record = [cell for cell in record if cell.strip()]
            if shift_header and any(record):
                record, shift_header = ["", *record], False
            starts.append(reader.line_num + 1)
            widths.append(len(record))
            batch += record
            if len(batch) > _BATCH:
                batches.append(pa.array(batch, pa.large_string()))
                batch = []
    except csv.Error:
        raise UserError(
            f"Line {starts[-1]} of {name} opens a quote that is never closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None
    if widths[-1]:
        raise UserError(f"{name} cannot be read as a table: line {starts[-2]} opens a quote that is never closed.")
    cells = pa.concat_arrays([*batches, pa.array([*batch, ""], pa.large_string())])  # the "" pads short records
    return cells, Shapes.of(cells, np.array(starts[:-1]), np.array(widths[:-1]))


def _column(cells: pa.Array, shapes: Shapes, place: int, rows: NDArray[np.bool_]) -> pa.ChunkedArray:
    padding = len(cells) - 1
    places = np.where(place < shapes.widths, shapes.offsets + place, padding)
    return pa.chunked_array([cells.take(places[rows])])


def _has_row_names(cells: pa.Array, shapes: Shapes, text: bytes) -> bool:
    """R's `write.table` starts each row with a name of its own: in quotes, or else the row's number."""
    rows = shapes.used > 0
    rows[rows.argmax()] = False
    names = _column(cells, shapes, 0, rows)
    if len(names.unique()) < len(names):
        return False
    first_row = text.split(b"\n", shapes.lines[rows][0])[-2]
    return first_row.startswith(b'"') or bool(pc.all(pc.ascii_is_decimal(names)).as_py())
