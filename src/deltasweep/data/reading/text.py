"""A text file as a grid: its encoding, its separator, and its records, whether they are regular or not."""

import codecs
import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from deltasweep.data.formats import change_cells, unescape_formula
from deltasweep.data.reading.grid import Grid, Title, check_width
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, override

_SEPARATOR_LINE = re.compile(rb'"?sep=([,;\t|])"?\n')  # a first line by which Excel is told the separator
_BATCH = 200_000  # cells held as Python strings at one time
Integers = NDArray[np.int64]


class Columns(NamedTuple):
    cells: list[pa.ChunkedArray]
    lines: Integers  # on which each row begins
    blank_lines: Integers
    findings: list[Finding]


def decode(name: str, content: bytes, encoding: str) -> bytes:
    """The content as UTF-8, with a plain line feed at the end of every line."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        text = io.TextIOWrapper(io.BytesIO(content), codec).read().encode()
    except LookupError:
        raise UserError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise UserError(
            f"Line {line} of {name} is not {encoding} text. Name its encoding: data.encoding=cp1252 "
            "for Windows files, or data.encoding=utf-16 for Excel's Unicode text."
        ) from None
    if b"\0" in text:
        line = text.count(b"\n", 0, text.index(b"\0")) + 1
        raise UserError(
            f"{name} is not {encoding} text: line {line} has a NUL character. Remove it, or try "
            "data.encoding=utf-16-le if the file is full of them."
        )
    return text if text.endswith(b"\n") else text + b"\n"


def read_text(name: str, text: bytes, settings: DataSettings, skipped: Sequence[int]) -> Grid:
    separator = settings.separator
    if declared := _SEPARATOR_LINE.match(text):
        separator = separator or declared[1].decode()
        text = _without_lines(text, [1])
    text = _without_lines(text, skipped)
    sample = [line.decode().strip(" \n") for line in islice(filter(bytes.strip, io.BytesIO(text)), 50)]
    if not sample:
        raise UserError(f"{name} has no rows.")
    separator = separator or _sniff(sample)
    check_width(name, _rough_width(sample[0], separator))

    columns = _read_regular(text, separator, sample[0])
    if columns is None:
        columns = _read_irregular(name, text, separator, skipped, has_header=not settings.columns)
    unescaped = map(_unescaped, columns.cells) if b"'" in text else columns.cells
    cells = pa.table({str(place): column for place, column in enumerate(unescaped)}).to_pandas()
    cells.index = pd.Index(columns.lines, name="line")
    blank_lines = [line for line in columns.blank_lines.tolist() if line not in skipped]
    return Grid(cells, separator=separator, blank_lines=blank_lines, findings=columns.findings)


def _without_lines(text: bytes, skipped: Sequence[int]) -> bytes:
    """The lines are left blank, so that the others keep their numbers."""
    if not skipped:
        return text
    lines = text.split(b"\n")
    for number in skipped[: len(lines)]:
        if number <= len(lines):
            lines[number - 1] = b""
    return b"\n".join(lines)


def _sniff(sample: list[str]) -> str:
    """The separator that cuts most of the first lines into the same number of cells."""

    def regularity(separator: str) -> tuple[float, bool, int]:
        widths: Counter[int] = Counter()
        lines = (line[:100_000] for line in sample)
        try:
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        except csv.Error:  # a quote that is never closed; the lines before it have their say
            widths[1] += 1
        width = max(widths, key=lambda width: (widths[width], width))
        share = widths[width] / widths.total() if width > 1 else 0
        # Spaces and commas also occur inside cells, so at equal regularity the others come first.
        return share * (0.6 if separator == " " else 1), separator != ",", width

    return max(",;\t| ", key=regularity)


def _rough_width(line: str, separator: str) -> int:
    unquoted = re.sub(r'"[^"]*"', "_", line)
    return len(unquoted.split()) if separator == " " else unquoted.count(separator) + 1


def _read_regular(text: bytes, separator: str, first_line: str) -> Columns | None:
    """A file with one row to a line and as many cells in each, which Arrow reads four times as fast. Else None."""
    names = [str(place) for place in range(_rough_width(first_line, separator))]
    if len(names) == 1 or separator == " " or not separator.isascii():
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    blank = np.diff(line_ends, prepend=-1) == 1
    if len(table) != (~blank).sum():
        return None
    ends_inside_quote = table.columns[-1][-1].as_py().endswith("\n")
    has_spaces = b" " in text
    padded = [has_spaces and pc.any(pc.starts_with(column, " ")).as_py() for column in table.columns]
    if ends_inside_quote or (any(padded) and b'"' in text):  # Arrow takes a quote after a space for plain text
        return None
    cells = [pc.ascii_ltrim(column, " ") if padded[n] else column for n, column in enumerate(table.columns)]
    return Columns(cells, np.flatnonzero(~blank) + 1, np.flatnonzero(blank) + 1, [])


def _unescaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = [change_cells(chunk, pc.starts_with(chunk, "'"), unescape_formula) for chunk in column.chunks]
    return pa.chunked_array(chunks, column.type)


@dataclass(frozen=True)
class Shapes:
    """One entry in each array for each record."""

    lines: Integers  # on which it begins
    next_lines: Integers  # on which the next one begins
    offsets: Integers  # of its first cell, among all cells
    widths: Integers  # its number of cells
    used: Integers  # the same, without the blank cells at its end
    filled: Integers  # the same, without any blank cell

    @classmethod
    def of(cls, cells: pa.Array, starts: Integers, widths: Integers) -> "Shapes":
        ends = np.cumsum(widths)
        offsets = ends - widths
        blank = pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).to_numpy(zero_copy_only=False)
        places = np.flatnonzero(~blank)
        filled_before_end = np.searchsorted(places, ends)
        filled = np.diff(filled_before_end, prepend=0)
        used = np.zeros_like(widths)
        has_cells = filled > 0
        used[has_cells] = places[filled_before_end[has_cells] - 1] + 1 - offsets[has_cells]
        return cls(starts[:-1], starts[1:], offsets, widths, used, filled)

    @cached_property
    def usual_width(self) -> int:
        """The commonest width of the records that are not empty; at a tie, the widest."""
        frequency = np.bincount(self.widths[self.used > 0])
        return int(np.flatnonzero(frequency == frequency.max())[-1])

    @property
    def equally_filled(self) -> bool:
        return len(np.unique(self.filled[self.filled > 0])) == 1

    @property
    def header_is_one_short(self) -> bool:
        return bool(self.widths[self.used > 0][0] == self.usual_width - 1)


def _read_irregular(name: str, text: bytes, separator: str, skipped: Sequence[int], has_header: bool) -> Columns:
    """Record by record, so that a fault can be named with its line."""
    cells, shapes = _parse(name, text, separator)
    if not shapes.used.any():
        raise UserError(f"{name} has no rows.")
    check_width(name, shapes.usual_width)
    findings = []
    width = shapes.usual_width
    fault = _width_fault(name, shapes, skipped)
    if fault and separator == "\t" and shapes.equally_filled:
        cells, shapes = _parse(name, text, separator, drop_blank_cells=True)
        width = shapes.usual_width
        findings.append(acted("tab_runs", file=name, width=width))
    elif fault:
        if not (has_header and shapes.header_is_one_short):
            raise fault
        cells, shapes = _parse(name, text, separator, shift_header=True)
        if _width_fault(name, shapes, skipped) or not _has_row_names(cells, shapes, text):
            raise fault
        findings.append(acted("row_names", file=name))
    _check_quotes(name, text, separator, shapes)

    # A blank line is no row, except in a table of one column, where it stands for a missing value.
    is_row = (shapes.widths > 1) | (shapes.used > 0)
    if width == 1:
        is_row = shapes.lines <= shapes.lines[is_row][-1]
        is_row &= np.array([line not in skipped for line in shapes.lines.tolist()])
    columns = [_column(cells, shapes, place, is_row) for place in range(width)]
    return Columns(columns, shapes.lines[is_row], shapes.lines[~is_row], findings)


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


def _width_fault(name: str, shapes: Shapes, skipped: Sequence[int]) -> UserError | None:
    """About the first line with too few or too many cells."""
    has_cells = shapes.used > 0
    lines, widths, used = shapes.lines[has_cells], shapes.widths[has_cells], shapes.used[has_cells]
    usual = shapes.usual_width
    needed = used[widths == usual].max()  # without the empty columns at the end
    odd = np.flatnonzero((widths < needed) | (used > usual))
    if not len(odd):
        return None
    first = odd[0]
    fault = f"Line {lines[first]} of {name} has {count(widths[first], 'cell')}, but most lines have {usual}."
    advice = "Quote cells that contain the separator, or set data.separator or data.skip_rows."
    if first > 0 and len(odd) <= 8:
        advice = f"Mend it, or leave it out with {override('data.skip_rows', [*skipped, *lines[odd].tolist()])}."
    at_the_top = odd[odd < np.argmax(used == needed)]  # above the first full line
    if not len(at_the_top):
        return UserError(f"{fault} {advice}")
    title_ends = int(lines[at_the_top[-1] + 1]) - 1
    is_narrow = bool(widths[0] * 2 <= needed)
    if is_narrow:
        advice = f"If it is a title above the header, add data.skip_rows={title_ends}."
    return Title(f"{fault} {advice}", title_ends, sure=is_narrow)


def _check_quotes(name: str, text: bytes, separator: str, shapes: Shapes) -> None:
    """Two stray quotes make one cell of the rows between them. Text that really has several lines is irregular."""
    spans = np.column_stack([shapes.lines, shapes.next_lines - 1])
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans) or shapes.usual_width <= 2:
        return
    lines = text.split(b"\n")
    inside = (line for first, last in spans for line in lines[first - 1 : last] if line.strip())
    if all(line.count(separator.encode()) + 1 >= shapes.usual_width for line in inside):
        first, last = spans[0]
        raise UserError(
            f"Line {first} of {name} opens a quote that takes in the rows down to line {last}. "
            "Close or remove that quote."
        )
