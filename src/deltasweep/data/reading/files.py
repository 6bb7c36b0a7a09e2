"""A file as a grid of cells, with each row's line number. Nothing is interpreted yet."""

import codecs
import csv
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.errors import UserError, cause_of
from deltasweep.overrides import override
from deltasweep.settings import DataSettings, limits
from deltasweep.wording import count, listing

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (".gz", ".zip", ".bz2", ".xz", ".ods", ".numbers", ".sav", ".dta", ".rds", ".json")


def read_cells(path: Path, settings: DataSettings) -> tuple[pd.DataFrame, str | None]:
    """The cells and, of a text file, the separator. Only a Parquet file's columns come with names."""
    if not path.is_file():
        raise UserError(f"There is no file {str(path)!r}. Give the path of a CSV, Excel or Parquet file.")
    if path.stat().st_size > limits.FILE_BYTES:
        raise UserError(f"{path.name} is over the limit of {limits.FILE_BYTES // 2**30} GB. Use a sample of it.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"deltasweep reads no {path.suffix} files. Unpack or export it to CSV, Excel or Parquet.")
    if not is_workbook(path) and not is_parquet(path):
        return _read_text(path, settings)
    try:
        return _read_workbook(path, settings) if is_workbook(path) else _read_parquet(path), None
    except UserError:
        raise
    except Exception as error:  # each of pandas' engines has errors of its own
        raise UserError(f"{path.name} is not a whole {path.suffix} file ({cause_of(error)}). Save it again.") from None


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def skipped_lines(settings: DataSettings) -> range | tuple[int, ...]:
    return range(1, settings.skip_rows + 1) if isinstance(settings.skip_rows, int) else settings.skip_rows


def _read_parquet(path: Path) -> pd.DataFrame:
    cells = pd.read_parquet(path)
    cells = cells.reset_index(drop=cells.index.names == [None])
    nested = [
        name for name in cells if cells[name].dtype == object and not cells[name].map(pd.api.types.is_scalar).all()
    ]
    return cells.astype(dict.fromkeys(nested, str)).set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))


def _read_workbook(path: Path, settings: DataSettings) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path) as book:  # warnings are about styles
        if settings.sheet is not None and settings.sheet not in book.sheet_names:
            raise UserError(
                f"{path.name} has no sheet {settings.sheet!r}. Set data.sheet to one of: {listing(book.sheet_names)}."
            )
        cells = book.parse(settings.sheet or 0, header=None, dtype=object, na_filter=False)
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return cells.drop(index=list(islice(skipped_lines(settings), len(cells))), errors="ignore")


def _read_text(path: Path, settings: DataSettings) -> tuple[pd.DataFrame, str]:
    lines = _decode(path, settings.encoding).split("\n")
    for number in skipped_lines(settings)[: len(lines)]:
        lines[number - 1 : number] = [""]
    separator = settings.separator or _sniff(lines)
    text = "\n".join(map(str.strip, lines) if separator == " " else lines)
    del lines

    # pandas pads a short line without a word, and does not say on which line a row began. So measure first.
    try:
        shapes = np.array(list(_shapes(text, separator)), dtype=np.int64).reshape(-1, 3)
        starts, widths, filled = shapes.T
        if not filled.any():
            raise UserError(f"{path.name} has no rows.")
        _check_widths(path, skipped_lines(settings), shapes[filled > 0])
        _check_quotes(path, text, separator, starts, int(np.median(widths[filled > 0])))
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(widths.max()),
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        opened = next((n for n, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), None)
        cause = f"line {opened} opens a quote that is never closed" if opened else str(error)
        raise UserError(f"{path.name} cannot be read as a table: {cause}.") from None
    return cells.set_axis(pd.Index(starts[: len(cells)], name="line")), separator


def _decode(path: Path, encoding: str) -> str:
    try:
        text = path.read_text("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except LookupError:
        raise UserError(f"data.encoding={encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise UserError(
            f"Line {line} of {path.name} is not {encoding} text. Name its encoding: data.encoding=cp1252 "
            "for Windows files, or data.encoding=utf-16 for Excel's Unicode text."
        ) from None
    if "\0" in text:
        raise UserError(f"{path.name} is not {encoding} text. If it is a table, try data.encoding=utf-16-le.")
    return text


def _records(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _sniff(lines: list[str]) -> str:
    """The separator that cuts most of the first lines into the same number of cells."""
    sample = [line.strip(" ")[:100_000] for line in islice(filter(str.strip, lines), 50)]

    def regularity(separator: str) -> tuple[float, bool, int]:
        widths = Counter(len(record) for record in _records(iter(sample), separator))
        width, agreeing = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        share = agreeing / widths.total() if width > 1 else 0
        # Spaces and commas also occur inside cells, so at equal regularity the others come first.
        return share * (0.6 if separator == " " else 1), separator != ",", width

    return max(",;\t| ", key=regularity)


def _shapes(text: str, separator: str) -> Iterator[tuple[int, int, int]]:
    """For each record: its first line, its number of cells, and the place of its last filled cell."""
    reader = _records((line.decode() for line in io.BytesIO(text.encode())), separator)
    start = 1
    for record in reader:
        filled = len(record)
        while filled and not record[filled - 1].strip():
            filled -= 1
        yield start, len(record), filled
        start = reader.line_num + 1


def _check_widths(path: Path, skipped: Sequence[int], shapes: np.ndarray) -> None:
    starts, widths, filled = shapes.T
    usual = int(widths.max() - np.bincount(widths)[::-1].argmax())  # the commonest; at a tie, the widest
    used = filled[widths == usual].max()  # without the empty columns at the end
    odd = np.flatnonzero((widths < used) | (filled > usual))
    if not len(odd):
        return
    first = odd[0]
    advice = f"Mend it, or leave it out with {override('data.skip_rows', [*skipped, *starts[odd[:8]].tolist()])}."
    if first == 0 and widths[0] * 2 <= used:
        title_ends = starts[np.argmax(widths >= used)] - 1
        advice = f"If it is a title above the header, add data.skip_rows={title_ends}."
    elif len(odd) > 8 or first == 0:
        advice = "Quote cells that contain the separator, or set data.separator or data.skip_rows."
    raise UserError(
        f"Line {starts[first]} of {path.name} has {count(widths[first], 'cell')}, but most lines have {usual}. {advice}"
    )


def _check_quotes(path: Path, text: str, separator: str, starts: np.ndarray, width: int) -> None:
    """Two stray quotes make one cell of the rows between them. Text that really has several lines is irregular."""
    ends = np.append(starts[1:], text.count("\n") + 2 - text.endswith("\n"))
    spans = np.column_stack([starts, ends])[ends - starts > 1]
    lines = text.split("\n") if len(spans) else []
    inside = (line for start, end in spans for line in lines[start - 1 : end - 1] if line.strip())
    if len(spans) and width > 2 and all(line.count(separator) + 1 >= width for line in inside):
        raise UserError(
            f"Line {spans[0, 0]} of {path.name} opens a quote that takes in the rows down to line "
            f"{spans[0, 1] - 1}. Close or remove that quote."
        )
