"""A grid of cells as a table with named columns. `train`, `predict` and `evaluate` all read through here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.reading.files import is_parquet, is_workbook, read_cells
from deltasweep.errors import UserError
from deltasweep.overrides import override
from deltasweep.portable.cells import GAPS, Notation, fold
from deltasweep.settings import DataSettings, limits
from deltasweep.wording import count, listing, suggest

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

    @property
    def positions(self) -> NDArray[np.intp]:
        """Each row's place among the input's data rows, from 1. It stays when other rows are left out."""
        return np.asarray(self.all_rows.get_indexer(self.cells.index) + 1)

    def find(self, name: str, key: str) -> str:
        """The column that a setting names, whatever its letter case."""
        found = [str(column) for column in self.cells if fold(column) == fold(name)]
        if len(found) > 1:
            raise UserError(f"{self.name} has two columns named {name!r}. Rename one.")
        if not found:
            sheet = " For another sheet, set data.sheet." if is_workbook(self.path) else ""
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
    """`expected` names help to tell a header from data; `fallback` names a file that turns out to have none."""
    cells, separator = read_cells(path, settings)
    everything = cells
    if cells.shape[1] > 4 * limits.ENCODED_COLUMNS:
        raise UserError(f"{path.name} has {cells.shape[1]:,} columns; the limit is {limits.ENCODED_COLUMNS:,}.")
    blank = np.array([_blank(column) for _, column in cells.items()], dtype=bool).reshape(cells.shape[::-1]).T
    cells, blank = cells[~blank.all(1)], blank[~blank.all(1)]
    if cells.empty:
        raise UserError(f"{path.name} has no rows.")

    given: list[str] = []
    if is_parquet(path):
        names = list(settings.columns or map(str, cells.columns))
    else:
        cells = cells.iloc[:, : max(np.flatnonzero(~blank.all(0))[-1] + 1, len(settings.columns))]
        names = [" ".join(str(cell).split()) for cell in cells.iloc[0]]
        # pandas writes 0, 1, 2, ... over columns that have no names, and nothing over their index.
        counting = len(names) > 2 and names[not names[0] :] == [str(n) for n in range(len(names) - (not names[0]))]
        if settings.columns:
            repeated = list(map(fold, names)) == list(map(fold, settings.columns))
            cells = cells.iloc[1:] if counting and not repeated else cells
            given = [] if repeated else list(settings.columns)
            names = given or names
        elif not counting and not _is_header(path, cells, blank, expected):
            if len(fallback) not in (cells.shape[1], cells.shape[1] + 1):
                raise UserError(
                    f"{path.name} has no header: {cells.index.name} {cells.index[0]} looks like data. Name its "
                    f"{cells.shape[1]} columns with data.columns=[first,second,...]."
                )
            # One name too many: rows to predict come without the target, which `expected` lists first.
            names = given = [n for n in fallback if len(fallback) == cells.shape[1] or fold(n) != fold(expected[0])]
        cells = cells if given else cells.iloc[1:]
    if len(names) != cells.shape[1]:
        raise UserError(f"data.columns has {count(len(names), 'name')}, but {path.name} has {cells.shape[1]} columns.")
    if cells.empty:
        raise UserError(f"{path.name} has a header but no rows.")
    cells = cells.set_axis([name.strip() or f"Unnamed: {n}" for n, name in enumerate(names)], axis=1)
    if not is_parquet(path):
        everything = everything.loc[cells.index[0] : cells.index[-1]].iloc[:, : cells.shape[1]]
    if keep_empty_rows:
        cells = everything.set_axis(cells.columns, axis=1)
    return Table(cells, path, separator, given, path.name, [], everything.index)


def named_table(cells: pd.DataFrame, settings: DataSettings, name: str, keep_empty_rows: bool) -> Table:
    """A table of cells whose columns have their names already."""
    names = list(settings.columns or cells.columns)
    if len(names) != cells.shape[1]:
        raise UserError(f"data.columns has {count(len(names), 'name')}, but {name} has {cells.shape[1]} columns.")
    cells = cells.set_axis([" ".join(text.split()) or f"Unnamed: {n}" for n, text in enumerate(names)], axis=1)
    if cells.empty:
        raise UserError(f"There are no rows in {name}.")
    empty = np.all([_blank(column) for _, column in cells.items()], axis=0)
    return Table(cells if keep_empty_rows else cells[~empty], Path(name), None, [], name, [], cells.index)


def _blank(column: pd.Series) -> np.ndarray:
    codes, cells = pd.factorize(column)
    blank = np.array([isinstance(cell, str) and not cell.strip() for cell in cells.tolist()] + [True])
    return np.asarray(blank[codes])


def _is_header(path: Path, cells: pd.DataFrame, blank: np.ndarray, expected: Sequence[str]) -> bool:
    """Whether the first row holds names. Refuses a title, which is neither names nor data."""
    top = [[fold(str(cell)) for cell in row] for row in cells.iloc[:200].to_numpy()]
    top[1:] = [row for row in top[1:] if row != top[0]]  # a header that comes again proves nothing
    wanted = {fold(name) for name in expected if not _is_number(name)}
    names_found = [len(wanted.intersection(row)) for row in top[:20]]
    filled = (~blank[:20]).sum(1)
    sparse = filled * 2 < filled.max()
    if sparse[0] or (not names_found[0] and any(names_found)):
        start = int(np.argmax(names_found) if any(names_found) else np.argmin(sparse))
        if start and not _looks_like_data(top[start:]):
            raise UserError(
                f"{path.name} has a title: its header is on {cells.index.name} {cells.index[start]}. "
                f"Add {override('data.skip_rows', int(cells.index[start]) - 1)}."
            )
    named = [n for n, cell in enumerate(top[0]) if cell in wanted]
    return any(all(row[n] != top[0][n] for row in top[1:]) for n in named) or not _looks_like_data(top)


def _looks_like_data(rows: list[list[str]]) -> bool:
    """Most cells of the first row are numbers, gaps, or words that come again in their column."""
    fits = [first in GAPS or _is_number(first) or first in rest for first, *rest in zip(*rows, strict=True)]
    word_over_numbers = any(
        not fit and rest and all(map(_is_number, rest))
        for fit, (_, *rest) in zip(fits, zip(*rows, strict=True), strict=True)
    )
    return sum(fits) * 2 >= len(fits) and not (word_over_numbers and sum(fits) * 4 < len(fits) * 3)


def _is_number(cell: Any) -> bool:
    return Notation().number(cell) is not None or Notation(",").number(cell) is not None
