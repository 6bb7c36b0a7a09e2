"""Groups by their names in the `split.group` column, and folds that leave out each of them in turn."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deltasweep.data.splits.rows import GroupedLabels, Index, Mask, tied_to
from deltasweep.errors import UserError
from deltasweep.findings import Finding, note
from deltasweep.portable.cells import Notation, key_of, written
from deltasweep.settings import limits
from deltasweep.support.wording import listing, suggest


class GroupNames:
    def __init__(self, cells: ArrayLike, notation: Notation) -> None:
        self._notation = notation
        codes, names = pd.factorize(pd.Series(cells, dtype=object))  # each group comes in one spelling
        self._spellings = [written(name) for name in names]
        self.of_row: Index = codes.astype(np.int64)  # -1 for a missing value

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

    def in_test(self, test: Index) -> Finding:
        numbers = self.of_row[test]
        names = [self._spellings[number] for number in np.unique(numbers[numbers >= 0])]
        share, ungrouped = len(test) / len(self.of_row), int((numbers < 0).sum())
        return note("test_groups", rows=len(test), share=share, groups=len(names), ungrouped=ungrouped, cells=names)


def group_folds(rows: GroupedLabels, names: Index, ties: list[Index], column: str) -> tuple[Mask, Mask, list[Finding]]:
    """The masks of training and held-out rows, and findings. `names` numbers each row's group, or is -1."""
    groups = np.unique(names[names >= 0])
    if not 2 <= len(groups) <= limits.FOLDS:
        raise UserError(
            f"split.leave_out needs from 2 to {limits.FOLDS:,} groups to train on, and {column!r} has "
            f"{len(groups):,}. Name another column, or keep many groups whole with split.group."
        )
    training = [np.ones(len(rows), dtype=bool)]
    held_out = [np.zeros(len(rows), dtype=bool)]
    for group in groups:
        others = names != group
        if not rows.at(others).can_be_learnt:
            raise UserError(
                f"Without one group of {column!r}, {rows.lack} is left to train on. Change split.leave_out."
            )
        new = ~others & ~tied_to(others, ties)
        if new.any():
            training.append(others)
            held_out.append(new)
    if len(held_out) < 3:
        raise UserError(f"The groups of {column!r} repeat each other's rows, so they cannot test each other.")

    findings = [note("leave_one_group_out", column, groups=len(groups))]
    unscored = int((~np.any(held_out, axis=0)).sum())
    if unscored:
        findings.append(note("unscored_rows", rows=unscored))
    return np.array(training), np.array(held_out), findings
