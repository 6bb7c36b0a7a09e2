"""Groups by their names in the `split.group` column."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deltasweep.data.splits.rows import Index, Mask
from deltasweep.errors import UserError
from deltasweep.portable.cells import Distinct, Notation, key_of
from deltasweep.wording import count, listing, suggest


class GroupNames:
    def __init__(self, cells: ArrayLike, notation: Notation) -> None:
        self._notation = notation
        column = Distinct.of(pd.Series(cells), notation)
        self._number_of: dict[str, int] = {}
        self._spellings: list[str] = []  # the first of each group
        numbers = [self._enter(cell) for cell in column.cells]
        self.of_row: Index = np.array([*numbers, -1])[column.codes]  # -1 for a gap

    def _enter(self, cell: object) -> int:
        key = key_of(cell, self._notation)
        if key not in self._number_of:
            self._number_of[key] = len(self._spellings)
            self._spellings.append(cell.strip() if isinstance(cell, str) else key)
        return self._number_of[key]

    def rows_of(self, names: tuple[str, ...]) -> Mask:
        return np.isin(self.of_row, [self._find(name) for name in names])

    def _find(self, name: str) -> int:
        # The config reads 1.5 as a number, however the table writes its own.
        for key in (key_of(name, self._notation), key_of(name)):
            if key in self._number_of:
                return self._number_of[key]
        hint = suggest(name, self._spellings) or suggest(key, self._number_of)
        raise UserError(
            f"split.test_groups names {name!r}, but no labelled row has that in the split.group column.{hint} "
            f"The groups are {listing(self._spellings)}."
        )

    def describe(self, test: Index) -> str:
        numbers = self.of_row[test]
        names = [self._spellings[number] for number in np.unique(numbers[numbers >= 0])]
        if (numbers < 0).any():
            names.insert(0, f"{count(int((numbers < 0).sum()), 'row')} with no group")
        share = len(test) / len(self.of_row)
        return f"The test set has {count(len(test), 'row')} ({share:.0%}), from: {listing(names)}."
