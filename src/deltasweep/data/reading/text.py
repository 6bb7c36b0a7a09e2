"""A text file as a grid: its encoding, its separator, and the quick way through a regular file."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from deltasweep.data.formats import change_cells, unescape_formula
from deltasweep.data.reading.grid import Grid, check_width
from deltasweep.data.reading.records import Columns, read_irregular
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings

_SEPARATOR_LINE = re.compile(rb'"?sep=([,;\t|])"?\n')  # a first line by which Excel is told the separator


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
        columns = read_irregular(name, text, separator, skipped, has_header=not settings.columns)
    cells = pa.table({str(place): _unescaped(column) for place, column in enumerate(columns.cells)}).to_pandas()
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
    """A file with one row to a line and as many cells in each. None for any other."""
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
    padded = any(pc.any(pc.starts_with(column, " ")).as_py() for column in table.columns)
    if ends_inside_quote or (padded and b'"' in text):  # Arrow takes a quote after a space for plain text
        return None
    cells = [pc.ascii_ltrim(column, " ") for column in table.columns] if padded else table.columns
    return Columns(cells, np.flatnonzero(~blank) + 1, np.flatnonzero(blank) + 1, [])


def _unescaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = [change_cells(chunk, pc.starts_with(chunk, "'"), unescape_formula) for chunk in column.chunks]
    return pa.chunked_array(chunks, column.type)
