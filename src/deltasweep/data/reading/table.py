"""A grid of cells as a table with named columns. `train`, `predict` and `evaluate` all read through here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.reading.files import read_grid
from deltasweep.data.reading.grid import Grid, empty_rows, is_blank, typed_grid
from deltasweep.data.reading.header import ROWS_TO_SEE, Header, find_header
from deltasweep.errors import UserError
from deltasweep.portable.cells import plain_text
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, listing, suggest

HEART = Path(__file__).parents[1] / "heart.csv"
UNNAMED = re.compile(r"Unnamed: \d+")


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # as written; the index holds the line numbers
    path: Path
    separator: str | None
    header: list[str]  # the names given to a file that had none
    name: str  # for messages
    notices: list[str]
    all_rows: pd.Index  # the index of every data row of the input, the empty ones too
    other_sheets: tuple[str, ...] = ()

    @property
    def positions(self) -> NDArray[np.intp]:
        """Each row's place among the input's data rows, from 1. It stays when other rows are left out."""
        return np.asarray(self.all_rows.get_indexer(self.cells.index) + 1)

    def find(self, name: str, key: str) -> str:
        """The column that a setting names, whatever its letter case."""
        found = [str(column) for column in self.cells if plain_text(column) == plain_text(name)]
        if len(found) > 1:
            raise UserError(f"{self.name} has two columns named {name!r}. Rename one.")
        if not found:
            sheet = f" For another sheet ({listing(self.other_sheets)}), set data.sheet." if self.other_sheets else ""
            raise UserError(
                f"{key} names {name!r}, but {self.name} has no such column.{suggest(name, self.cells)} "
                f"Set it to one of: {listing(self.cells, 30)}.{sheet}"
            )
        return found[0]


def read_table(
    path: Path,
    settings: DataSettings,
    expected: Sequence[str],
    fallback: Sequence[str] = (),
    *,
    keep_empty_rows: bool = False,
) -> Table:
    """The table in a file.

    `expected` names, the target first, help to tell a header from data. `fallback` names the columns of a file
    that turns out to have no header. With `keep_empty_rows`, the rows match the input's by position.
    """
    return _table_from(read_grid(path, settings), path, path.name, settings, expected, fallback, keep_empty_rows)


def table_of(
    frame: pd.DataFrame, settings: DataSettings, name: str = "the DataFrame", *, keep_empty_rows: bool = False
) -> Table:
    """A DataFrame, read as if it had been saved to a file without its index. The frame stays as it is."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"The table must be a pandas DataFrame, not {type(frame).__name__}.")
    return _table_from(typed_grid(name, frame), Path(name), name, settings, keep_empty_rows=keep_empty_rows)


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
    empty = empty_rows(cells)
    if cells.empty or (empty.all() and not (grid.named and keep_empty_rows)):
        raise UserError(f"{name} has no rows.")

    if grid.named:
        header = Header(list(settings.columns or cells.columns), in_file=True, takes_a_row=False)
    else:
        cells = _without_empty_end(cells, len(settings.columns))
        top = np.flatnonzero(~empty)[:ROWS_TO_SEE]
        header = find_header(name, cells.iloc[top], settings.columns, expected, fallback)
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
    notices = grid.notices + (_blank_line_notices(grid, all_rows, name) if keep_empty_rows else [])
    cells = cells.set_axis(names, axis=1)
    return Table(cells, path, grid.separator, given, name, notices, all_rows, grid.other_sheets)


def _without_empty_end(cells: pd.DataFrame, least: int) -> pd.DataFrame:
    """Without the empty columns at the end, but with `least` columns if there are so many."""
    width = cells.shape[1]
    while width > least and is_blank(cells.iloc[:1, width - 1]).all() and is_blank(cells.iloc[:, width - 1]).all():
        width -= 1
    return cells.iloc[:, :width]


def _blank_line_notices(grid: Grid, rows: pd.Index, name: str) -> list[str]:
    first, last = rows[0], rows[-1]
    between = [line for line in grid.blank_lines if first < line < last]
    if not between:
        return []
    return [f"Passed over {count(len(between), 'blank line')} between the rows of {name}: {listing(between, 5)}."]
