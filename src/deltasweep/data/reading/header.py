"""Whether a grid's first row holds names, and the names of its columns if it does not."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from deltasweep.data.reading.grid import Title
from deltasweep.errors import UserError
from deltasweep.portable.cells import GAPS, Notation, plain_text
from deltasweep.support.wording import override

ROWS_TO_SEE = 200
_CELLS_TO_SEE = 20_000  # of a wide table, in fewer rows
_TITLE_ROWS = 20
TopLines = list[list[str]]


class Header(NamedTuple):
    names: list[str]
    in_file: bool  # False: the names were given
    takes_a_row: bool


def find_header(
    name: str, top: pd.DataFrame, given: Sequence[str], expected: Sequence[str], fallback: Sequence[str]
) -> Header:
    """`top` holds the first rows that are not empty, and `given` is `data.columns`."""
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
    """Most cells of the first row are numbers, gaps, or words that come again in their column."""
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
