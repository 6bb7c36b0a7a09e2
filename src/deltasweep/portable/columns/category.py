"""A column of categories: one input for each level, and one for all the rare ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Notation, key_of, written
from ..levels import PANDAS_GAPS, Levels
from .base import Coding

if TYPE_CHECKING:
    from ..schema import Column


@dataclass(frozen=True)
class CategoryCoding(Coding):
    column: str
    levels: list[str]
    rare: list[str]  # pooled into one more level, which unseen categories join
    shares: list[float]  # of each level, then of the pool: these stand in for a gap
    flag_gaps: bool

    @staticmethod
    def read(column: "Column", cells: pd.Series, notation: Notation) -> pd.Categorical:
        if column.blank_level is not None:
            cells = cells.astype(object).mask(blanks(cells), column.spellings[column.blank_level])
        distinct = column.distinct(cells, notation)
        levels = Levels(column.spellings, column.as_written, notation)
        if cells.dtype.kind in "iufb":
            _refuse_lost_spellings(column.name, distinct.cells.tolist(), levels)
        found = [levels.find(cell) for cell in distinct.cells.tolist()]

        order = sorted(set(found))
        if column.as_written:
            order.sort(key=lambda level: key_of(level, notation))
        place = {level: n for n, level in enumerate(order)}
        return pd.Categorical.from_codes(distinct.by_row([place[level] for level in found], -1), order)

    @property
    def width(self) -> int:
        return (1 if len(self.shares) == 2 else len(self.shares)) + self.flag_gaps

    def encode(self, column: pd.Series) -> NDArray[np.float32]:
        size = len(self.shares)
        places = self._places(column)
        has_place = places < size
        encoded = np.zeros((len(column), size + self.flag_gaps), np.float32)
        encoded[has_place, places[has_place]] = 1
        encoded[~has_place, :size] = self.shares
        if self.flag_gaps:
            encoded[:, -1] = column.isna()
        return encoded[:, 1:] if size == 2 else encoded  # the second of two levels says all there is to say

    def _places(self, column: pd.Series) -> NDArray[np.intp]:
        """By row, the place in `shares`. It is past their end for a gap, and for an unseen level with no pool."""
        rows, used = pd.factorize(column.cat.codes.to_numpy())
        names = column.cat.categories[used[used >= 0]].tolist()
        place = {level: n for n, level in enumerate(self.levels)}
        places = np.full(len(used), len(self.shares))
        places[used >= 0] = [place.get(name, len(self.levels)) for name in names]
        by_row: NDArray[np.intp] = places[rows]
        return by_row

    def unseen(self, column: pd.Series) -> pd.Series:
        return column[column.notna() & ~column.isin(self.levels + self.rare)]


def _refuse_lost_spellings(name: str, typed_cells: list[Any], levels: Levels) -> None:
    for cell in typed_cells:
        rivals = levels.rivals(cell)
        if len(rivals) > 1 or (rivals and levels.find(cell) not in rivals):
            raise UserError(
                f"Column {name!r} holds codes, but they arrived as numbers, and {written(cell)} may have been "
                f"{' or '.join(map(repr, rivals[:5]))}. Give them as text: read the file with dtype=str, or "
                "send a server JSON with the codes in quotes."
            )


def blanks(cells: pd.Series) -> NDArray[np.bool_]:
    """The rows that are gaps once pandas has read them from a CSV file."""
    codes, distinct = pd.factorize(cells)
    blank = [written(cell) in PANDAS_GAPS for cell in distinct.tolist()]
    by_row: NDArray[np.bool_] = np.array([*blank, True])[codes]
    return by_row
