"""What a split is made from, and what it is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.support.wording import count

Index = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Split:
    """Fold 0 is the final fit, which trains on every training row and holds out nothing."""

    train: Index
    test: Index
    training: Mask  # fold, training row
    held_out: Mask  # fold, training row
    notices: list[str]

    @property
    def folds(self) -> int:
        return len(self.held_out) - 1


@dataclass(frozen=True)
class GroupedLabels:
    labels: NDArray[Any]  # places in `classes`, or the numbers to predict
    groups: Index
    classes: list[str]  # empty for regression

    def __len__(self) -> int:
        return len(self.labels)

    def at(self, places: Index | Mask) -> "GroupedLabels":
        return GroupedLabels(self.labels[places], self.groups[places], self.classes)

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    @property
    def class_sizes(self) -> Index:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def can_be_learnt(self) -> bool:
        """A classifier needs two classes to train on, and a regressor one row."""
        return len(np.unique(self.labels)) >= (2 if self.classes else 1)

    def require_of_each_class(self, needed: int, folds: int) -> None:
        if not self.classes or self.class_sizes.min() >= needed:
            return
        rarest = self.classes[self.class_sizes.argmin()]
        size = int(self.class_sizes.min())
        advice = f"Set split.folds={size}, merge" if size > 1 else "Mend its label, merge"
        raise UserError(
            f"The class {rarest!r} has {count(size, 'row')} to train on: too few for {folds} folds and a test set. "
            f"{advice} classes with data.positive, or leave it out by naming its label in data.missing or its line "
            "in data.skip_rows."
        )


def tied_to(chosen: Mask, ties: list[Index]) -> Mask:
    """The rows that share a number with a chosen row, in any of the ties. A negative number ties nothing."""
    tied = np.zeros(len(chosen), dtype=bool)
    for numbers in ties:
        tied |= np.isin(numbers, numbers[chosen]) & (numbers >= 0)
    return tied
