"""Groups by their names in the `split.group` column."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deltasweep.data.splits.rows import Index, Mask
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation, key_of, written
from deltasweep.support.wording import count, listing, suggest


class GroupNames:
    def __init__(self, cells: ArrayLike, notation: Notation) -> None:
        self._notation = notation
        codes, names = pd.factorize(pd.Series(cells, dtype=object))  # each group comes in one spelling
        self._spellings = [written(name) for name in names]
        self.of_row: Index = codes.astype(np.int64)  # -1 for a gap

    def rows_of(self, names: tuple[str, ...]) -> Mask:
        return np.isin(self.of_row, [self._find(name) for name in names])

    def _find(self, name: str) -> int:
        if name in self._spellings:
            return self._spellings.index(name)
        keys = [key_of(spelling, self._notation) for spelling in self._spellings]
        # The config reads 1.5 as a number, however the table writes its own.
        for key in (key_of(name, self._notation), key_of(name)):
            if keys.count(key) == 1:
                return keys.index(key)
        hint = suggest(name, self._spellings)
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
