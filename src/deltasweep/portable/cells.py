"""A column's cells as gaps, numbers and words, whether they arrive as text or already typed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .notation import Amount, Notation, key_of, plain_text, usual_width, written

__all__ = ["GAPS", "Distinct", "Notation", "key_of", "plain_text", "usual_width", "written"]

GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
_PLAIN_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:[{decimal}][0-9]+)?(?:[eE][+-]?[0-9]{{1,3}})?$"


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct cells, so that each is interpreted once."""

    cells: pd.Index
    codes: NDArray[np.intp]  # by row, the place in `cells`, or -1 for a gap
    numbers: NDArray[np.float64]  # by distinct cell; NaN where it is no number
    amounts: dict[str, Amount]  # the texts that are numbers with something more, such as $5, 1,200 or 007

    @classmethod
    def of(
        cls, column: pd.Series, notation: Notation, markers: tuple[str, ...] = (), not_missing: tuple[str, ...] = ()
    ) -> "Distinct":
        """`markers` are gaps besides the usual ones, and `not_missing` are those of the usual ones that are not."""
        codes, cells = pd.factorize(column)
        if not notation.format_1:
            cells = _as_in_a_file(cells)
        numbers, amounts = _numbers(cells, notation)

        is_word = np.isnan(numbers)
        if not markers and not is_word.any():
            return cls(cells, codes, numbers, amounts)
        gap = np.isin(numbers, marked_numbers(markers, notation))
        gap_words = GAPS.difference(map(plain_text, not_missing)).union(map(plain_text, markers))
        gap[is_word] = [plain_text(str(word)) in gap_words for word in cells[is_word].tolist()]
        if not gap.any():
            return cls(cells, codes, numbers, amounts)
        renumbered = np.where(gap, -1, np.cumsum(~gap) - 1)
        for marked in cells[gap].tolist():
            amounts.pop(marked, None)
        return cls(cells[~gap], np.append(renumbered, -1)[codes], numbers[~gap], amounts)

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    @property
    def units(self) -> dict[str, str]:
        """Each currency or percent sign among the numbers, with the first cell that has it."""
        return {amount.unit: cell for cell, amount in reversed(self.amounts.items()) if amount.unit}

    def values(self) -> NDArray[np.float64]:
        """By row, the number, or NaN."""
        return np.append(self.numbers, np.nan)[self.codes]

    def by_row(self, by_cell: list[Any], gap: Any) -> NDArray[Any]:
        """Spread one value for each distinct cell over the rows."""
        spread: NDArray[Any] = np.array([*by_cell, gap])[self.codes]
        return spread

    def categories(self, notation: Notation) -> pd.Categorical:
        """By row, the key, or a gap."""
        keys = pd.Categorical([key_of(cell, notation) for cell in self.cells.tolist()])
        return pd.Categorical.from_codes(np.append(keys.codes, -1)[self.codes], keys.categories)


def _as_in_a_file(cells: pd.Index) -> pd.Index:
    """Undo what a type adds to a cell: the b'' of bytes, the midnight of a date, the stray digits of a float32."""
    if isinstance(cells, pd.CategoricalIndex):
        cells = cells.astype(cells.categories.dtype)
    if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
        return pd.Index(cells.to_numpy().astype(str).astype(np.float64))
    if cells.dtype.kind in "iufb" or isinstance(cells.dtype, pd.StringDtype):
        return cells
    plain = [written(cell) if isinstance(cell, bytes | datetime) else cell for cell in cells.tolist()]
    return pd.Index(plain, dtype=object)


def _numbers(cells: pd.Index, notation: Notation) -> tuple[NDArray[np.float64], dict[str, Amount]]:
    """Typed numbers and plain ones are read all at once, and the rest one by one."""
    if cells.dtype.kind in "iuf":
        return np.array(cells, dtype=np.float64), {}
    numbers = np.full(len(cells), np.nan)
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        numbers = _plain_numbers(cells, notation.decimal)
    others = np.flatnonzero(np.isnan(numbers))
    amounts = {}
    for place, cell in zip(others.tolist(), cells[others].tolist() if len(others) else [], strict=True):
        if not isinstance(cell, str):
            numbers[place] = notation.number(cell)  # None becomes NaN
        elif amount := notation.amount(cell):
            numbers[place], amounts[cell] = amount.value, amount
    return numbers, amounts


def _plain_numbers(texts: pd.Index, decimal: str) -> NDArray[np.float64]:
    """NaN for the other texts. They are parsed where they lie, with no Python string for each."""
    import pyarrow as pa  # pandas has it, since it keeps these texts there
    import pyarrow.compute as pc

    cells = pa.array(texts.array)
    is_plain = pc.match_substring_regex(cells, _PLAIN_NUMBER.format(decimal=decimal))
    if decimal != ".":
        cells = pc.replace_substring(cells, decimal, ".")
    return np.array(pc.if_else(is_plain, cells, None).cast(pa.float64()), dtype=np.float64)


def marked_numbers(markers: tuple[str, ...], notation: Notation) -> NDArray[np.float64]:
    """A setting may write a number with a decimal point, or as the file does."""
    with_point = Notation(format_1=notation.format_1)
    return np.array([with_point.number(marker) or notation.number(marker) for marker in markers], dtype=np.float64)
