"""What the reader of each format gives: rows of cells, of which nothing is interpreted yet."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.settings import limits


@dataclass(frozen=True)
class Grid:
    cells: pd.DataFrame  # the index holds the line or row numbers
    named: bool = False  # whether the format stores names; if not, a header is among the rows
    separator: str | None = None
    other_sheets: tuple[str, ...] = ()
    blank_lines: list[int] = field(default_factory=list)  # of a text file; they are no rows
    notices: list[str] = field(default_factory=list)


def check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise UserError(f"{name} is over the limit of {limits.FILE_BYTES // 2**30} GB. Use a sample of it.")


def check_width(name: str, width: int) -> None:
    if width > limits.FILE_COLUMNS:
        raise UserError(f"{name} has {width:,} columns; the limit is {limits.FILE_COLUMNS:,}.")


def is_blank(column: pd.Series) -> NDArray[np.bool_]:
    codes, cells = pd.factorize(column)
    blank = [isinstance(cell, str) and not cell.strip() for cell in cells.tolist()]
    return np.asarray(np.array([*blank, True])[codes])  # the code of a null is -1


def empty_rows(cells: pd.DataFrame) -> NDArray[np.bool_]:
    """Each column is asked only about the rows that are blank so far."""
    empty = np.ones(len(cells), dtype=bool)
    for place in range(cells.shape[1]):
        if not empty.any():
            break
        empty[empty] = is_blank(cells.iloc[:, place][empty])
    return empty
