"""The decimal mark of a text file, where its own numbers settle it."""

import re
from collections.abc import Sequence

import pandas as pd

from deltasweep.portable.cells import Notation

_SAMPLE = 1000  # different cells by which a column is judged


def has_other_mark(columns: Sequence[pd.Series], mark: str) -> bool:
    """Whether some column can only be read with the other decimal mark, and none only with this one."""
    other = other_mark(mark)
    return any(_needs(other, column) for column in columns) and not any(_needs(mark, column) for column in columns)


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _needs(mark: str, column: pd.Series) -> bool:
    """1,5 and 1.234,5 need a comma. 1,234 does not, and beside 1,2,3 a cell such as 1,5 is a list."""
    marked = column[column.str.contains(mark, regex=False, na=False)]
    cells = [cell for cell in marked.unique()[:_SAMPLE] if re.search(r"\d", cell)]
    if not cells or any(Notation(mark).number(cell) is None for cell in cells):
        return False
    return any(Notation(other_mark(mark)).number(cell) is None for cell in cells)
