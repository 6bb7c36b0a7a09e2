"""A grid of cells as a table with named columns. `train`, `predict` and `evaluate` all read through here."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.reading.files import read_grid, skipped_lines
from deltasweep.data.reading.grid import Grid, Title, ValueLabels, as_pandas, empty_rows, is_blank, typed_grid
from deltasweep.data.reading.statistical import with_labels
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, note
from deltasweep.portable.cells import GAPS, Notation, plain_text
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, listing, override, suggest

HEART = Path(__file__).parents[1] / "heart.csv"
UNNAMED = re.compile(r"Unnamed: \d+")
KnownLevels = Mapping[str, Collection[str]]
_ROWS_TO_SEE = 200
_CELLS_TO_SEE = 20_000  # of a wide table, in fewer rows
_TITLE_ROWS = 20
_CELLS_FOR_A_MARK = 1000  # different ones, by which the decimal mark of a column is judged
TopLines = list[list[str]]


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # as written; the index holds the line numbers
    path: Path
    separator: str | None
    header: list[str]  # the names given to a file that had none
    name: str  # for messages
    findings: list[Finding]
    all_rows: pd.Index  # the index of every data row of the input, the empty ones too
    other_sheets: tuple[str, ...] = ()
    orders: Mapping[str, Sequence[object]] = field(default_factory=dict)  # of the categories, where the input has one
    decimal: str | None = None  # the mark that its numbers have, if that is not the one expected
    derived: tuple[str, ...] = ()  # its last columns, if formulas have added them

    @property
    def positions(self) -> NDArray[np.intp]:
        """Each row's place among the input's data rows, from 1. It stays when other rows are left out."""
        return np.asarray(self.all_rows.get_indexer(self.cells.index) + 1)

    @property
    def about_other_sheets(self) -> str:
        """To follow a message about a column that is not there."""
        return f" For another sheet ({listing(self.other_sheets)}), set data.sheet." if self.other_sheets else ""

    def with_its_mark(self, settings: DataSettings) -> DataSettings:
        return replace(settings, decimal=self.decimal) if self.decimal else settings

    def without(self, names: Collection[str]) -> "Table":
        """Without those columns, if it has them in any letter case."""
        unwanted = set(map(plain_text, names))
        if not unwanted:
            return self
        return replace(self, cells=self.cells.loc[:, [plain_text(name) not in unwanted for name in self.cells]])

    def find(self, name: str, key: str) -> str:
        """The column that a setting names, whatever its letter case."""
        found = [str(column) for column in self.cells if plain_text(column) == plain_text(name)]
        if len(found) > 1:
            raise UserError(f"{self.name} has two columns named {name!r}. Rename one.")
        if not found:
            raise UserError(
                f"{key} names {name!r}, but {self.name} has no such column.{suggest(name, self.cells)} "
                f"Set it to one of: {listing(self.cells, 30)}.{self.about_other_sheets}"
            )
        return found[0]


def read_table(
    path: Path,
    settings: DataSettings,
    expected: Sequence[str],
    fallback: Sequence[str] = (),
    *,
    keep_empty_rows: bool = False,
    levels: KnownLevels | None = None,
    grid: Grid | None = None,
) -> Table:
    """The table in a file.

    `expected` names, the target first, help to tell a header from data. `fallback` names the columns of a file
    that turns out to have no header. With `keep_empty_rows`, the rows match the input's by position. `levels`
    are a model's categories by column, which tell whether it was trained on value labels or on their codes.
    `grid` is the file's, if it has been read already.
    """

    def read(settings: DataSettings, grid: Grid | None = None) -> Table:
        grid = grid or read_grid(path, settings)
        table = _table_from(grid, path, path.name, settings, expected, fallback, keep_empty_rows)
        return _with_value_labels(_with_decimal_mark(table, settings, levels), grid.value_labels, levels or {})

    try:
        return read(settings, grid)
    except Title as title:
        return _below_title(title, read, settings, expected)


def _below_title(
    title: Title, read: Callable[[DataSettings], Table], settings: DataSettings, expected: Sequence[str]
) -> Table:
    """The table as data.skip_rows would give it, provided that it then begins with a header."""
    skipped = {*skipped_lines(settings), *range(1, title.last_line + 1)}
    try:
        table = read(replace(settings, skip_rows=tuple(sorted(skipped))))
    except Title as longer:
        if not (title.sure or longer.sure):
            raise title from None
        return _below_title(longer, read, settings, expected)
    except UserError as error:
        raise error if title.sure else title from None
    has_known_name = set(map(plain_text, expected)).intersection(map(plain_text, table.cells.columns))
    if table.header or not (title.sure or has_known_name):
        raise title from None
    skipped_title = acted("title", file=table.name, unit=table.all_rows.name, place=title.last_line + 1)
    return replace(table, findings=[skipped_title, *table.findings])


def _with_decimal_mark(table: Table, settings: DataSettings, levels: KnownLevels | None) -> Table:
    """Of new rows, only the model's columns of numbers have a say. Between commas, "1,5" may well be a list."""
    other = _other_mark(settings.decimal)
    is_open = table.separator != "," if other == "," else levels is not None
    if not (table.separator and is_open) or settings.thousands == other:
        return table
    numbers = {plain_text(name) for name, its_levels in (levels or {}).items() if not its_levels}
    columns = [cells for name, cells in table.cells.items() if levels is None or plain_text(name) in numbers]
    if not _has_other_mark(columns, settings.decimal):
        return table
    found = acted("decimal_mark", undo={"data.thousands": other}, file=table.name, mark=other)
    return replace(table, decimal=other, findings=[*table.findings, found])


def _has_other_mark(columns: Sequence[pd.Series], mark: str) -> bool:
    """Whether some column can only be read with the other decimal mark, and none only with this one."""
    needs_the_other = any(_needs_mark(_other_mark(mark), column) for column in columns)
    return needs_the_other and not any(_needs_mark(mark, column) for column in columns)


def _other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _needs_mark(mark: str, column: pd.Series) -> bool:
    """1,5 and 1.234,5 need a comma. 1,234 does not, and beside 1,2,3 a cell such as 1,5 is a list."""
    marked = column[column.str.contains(mark, regex=False, na=False)]
    cells = [cell for cell in marked.unique()[:_CELLS_FOR_A_MARK] if re.search(r"\d", cell)]
    if not cells or any(Notation(mark).number(cell) is None for cell in cells):
        return False
    return any(Notation(_other_mark(mark)).number(cell) is None for cell in cells)


def _with_value_labels(table: Table, value_labels: dict[int, ValueLabels], levels: KnownLevels) -> Table:
    known = {plain_text(name): its_levels for name, its_levels in levels.items()}
    cells, findings = table.cells.copy(deep=False), list(table.findings)
    for place, labels in value_labels.items():
        codes = cells.iloc[:, place]
        column, about_labels = with_labels(codes, labels, known.get(plain_text(codes.name)))
        cells.isetitem(place, column)
        findings += about_labels
    return replace(table, cells=cells, findings=findings)


def table_of(
    frame: object, settings: DataSettings, name: str = "the DataFrame", *, keep_empty_rows: bool = False
) -> Table:
    """A data frame, read as if it had been saved to a file without its index. The frame stays as it is."""
    columns = as_pandas(frame)
    if columns is None:
        raise UserError(f"The table must be a data frame, such as pandas' or Polars', not {type(frame).__name__}.")
    return _table_from(typed_grid(name, columns), Path(name), name, settings, keep_empty_rows=keep_empty_rows)


def _table_from(
    grid: Grid,
    path: Path,
    name: str,
    settings: DataSettings,
    expected: Sequence[str] = (),
    fallback: Sequence[str] = (),
    keep_empty_rows: bool = False,
) -> Table:
    cells = grid.cells
    empty = np.zeros(len(cells), bool) if grid.named and keep_empty_rows else empty_rows(cells)
    if cells.empty or empty.all():
        raise UserError(f"{name} has no rows.")

    if grid.named:
        header = Header(list(settings.columns or cells.columns), in_file=True, takes_a_row=False)
    else:
        cells = _without_empty_end(cells, len(settings.columns))
        top = np.flatnonzero(~empty)[:_ROWS_TO_SEE]
        header = _find_header(name, cells.iloc[top], settings.columns, expected, fallback)
        start = top[0] + 1 if header.takes_a_row else 0
        cells, empty = cells.iloc[start:], empty[start:]
    if len(header.names) != cells.shape[1]:
        raise UserError(
            f"data.columns has {count(len(header.names), 'name')}, but {name} has {cells.shape[1]} columns."
        )

    all_rows = cells.index
    if empty.any() and not keep_empty_rows:
        cells = cells[~empty]
    if cells.empty:
        raise UserError(f"{name} has a header but no rows.")
    names = [" ".join(text.split()) or f"Unnamed: {place}" for place, text in enumerate(header.names)]
    given = [] if header.in_file else header.names
    findings = grid.findings + (_blank_line_findings(grid, all_rows, name) if keep_empty_rows else [])
    if not grid.named or names != cells.columns.tolist():
        cells = cells.set_axis(pd.Index(names, dtype=object), axis=1)
    orders = {names[place]: order for place, order in grid.orders.items()}
    return Table(cells, path, grid.separator, given, name, findings, all_rows, grid.other_sheets, orders)


def _without_empty_end(cells: pd.DataFrame, least: int) -> pd.DataFrame:
    """Without the empty columns at the end, but with `least` columns if there are so many."""
    width = cells.shape[1]
    while width > least and is_blank(cells.iloc[:1, width - 1]).all() and is_blank(cells.iloc[:, width - 1]).all():
        width -= 1
    return cells.iloc[:, :width]


def _blank_line_findings(grid: Grid, rows: pd.Index, name: str) -> list[Finding]:
    first, last = rows[0], rows[-1]
    between = [line for line in grid.blank_lines if first < line < last]
    return [note("blank_lines", file=name, rows=len(between), lines=between)] if between else []


class Header(NamedTuple):
    names: list[str]
    in_file: bool  # False: the names were given
    takes_a_row: bool


def _find_header(
    name: str, top: pd.DataFrame, given: Sequence[str], expected: Sequence[str], fallback: Sequence[str]
) -> Header:
    """Whether the first row holds names, and which the columns get if not.

    `top` holds the first rows that are not empty, and `given` is `data.columns`.
    """
    first = [str(cell) for cell in top.iloc[0]]
    if given:
        if list(map(plain_text, first)) == list(map(plain_text, given)):
            return Header(first, in_file=True, takes_a_row=True)
        rows = _plain_rows(top[:_TITLE_ROWS])
        if (names := list(map(plain_text, given))) in rows:
            _raise_title(name, top, rows, rows.index(names))
        return Header(list(given), in_file=False, takes_a_row=_counts_columns(first))
    features = set(map(plain_text, expected[1:]))
    trained_on_these = bool(features) and not fallback and features <= set(map(plain_text, first))
    if trained_on_these or _counts_columns(first) or _is_header(name, top, expected):
        return Header(first, in_file=True, takes_a_row=True)

    names = list(fallback)
    if len(names) == len(first) + 1:  # rows to predict come without the target
        names = [other for other in names if plain_text(other) != plain_text(expected[0])]
    if len(names) != len(first):
        raise UserError(
            f"{name} has no header: {top.index.name} {top.index[0]} looks like data. Name its "
            f"{len(first)} columns with data.columns=[first,second,...]."
        )
    return Header(names, in_file=False, takes_a_row=False)


def _counts_columns(row: list[str]) -> bool:
    """pandas writes 0, 1, 2, ... over columns that have no names, and nothing over their index."""
    cells = [cell.strip() for cell in row]
    numbers = cells if cells[0] else cells[1:]
    return len(cells) > 2 and numbers == [str(n) for n in range(len(numbers))]


def _is_header(name: str, top: pd.DataFrame, expected: Sequence[str]) -> bool:
    rows = _plain_rows(top[: max(_TITLE_ROWS + 10, _CELLS_TO_SEE // top.shape[1])])
    wanted = {plain_text(column) for column in expected if not _is_number(column)}
    start = _end_of_title(rows[:_TITLE_ROWS], wanted)
    if start and not _looks_like_data(rows[start:]):
        _raise_title(name, top, rows, start)
    for cell, *below in zip(*_without_repeats(rows), strict=True):
        if cell in wanted and cell not in below:
            return True
    return not _looks_like_data(rows)


def _plain_rows(top: pd.DataFrame) -> TopLines:
    return [[plain_text(str(cell)) for cell in row] for row in top.to_numpy()]


def _raise_title(name: str, top: pd.DataFrame, rows: TopLines, start: int) -> NoReturn:
    """The header is the row at `start`. Rows of data above it, as after sorting a sheet, are never skipped unasked."""
    last_line = int(top.index[start]) - 1
    header = f"its header is on {top.index.name} {last_line + 1}"
    skip = override("data.skip_rows", last_line)
    width = sum(map(bool, rows[start]))
    full_rows = [row for row in rows[:start] if sum(map(bool, row)) >= width]
    if any(_looks_like_data([row, *rows[start + 1 :]]) for row in full_rows):
        raise UserError(f"{name} seems to begin with data, but {header}. Move it to the top, or add {skip}.")
    raise Title(f"{name} has a title: {header}. Add {skip}.", last_line, sure=True)


def _end_of_title(rows: TopLines, wanted: set[str]) -> int:
    """The place of the row that seems to be the header: it has the most known names, or is the first full one."""
    names_found = [len(wanted.intersection(row)) for row in rows]
    filled = np.array([sum(map(bool, row)) for row in rows])
    sparse = filled * 2 < filled.max()
    if any(names_found):
        return int(np.argmax(names_found)) if sparse[0] or not names_found[0] else 0
    return int(np.argmin(sparse))


def _without_repeats(rows: TopLines) -> TopLines:
    """A header that comes again further down proves nothing."""
    return [rows[0], *(row for row in rows[1:] if row != rows[0])]


def _looks_like_data(rows: TopLines) -> bool:
    """Most cells of the first row are numbers, missing values, or words that come again in their column."""
    fitting = 0
    word_over_numbers = False
    for cell, *below in zip(*_without_repeats(rows), strict=True):
        if cell in GAPS or _is_number(cell) or cell in below:
            fitting += 1
        elif below and all(map(_is_number, below)):
            word_over_numbers = True
    share_needed = 0.75 if word_over_numbers else 0.5
    return fitting >= share_needed * len(rows[0])


def _is_number(cell: str) -> bool:
    return Notation(".").number(cell) is not None or Notation(",").number(cell) is not None
