"""What a split is made from, and what it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from deltasweep.findings import Finding

Index = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Split:
    """Fold 0 is the final fit, which trains on every training row and holds out nothing."""

    train: Index
    test: Index
    training: Mask  # fold, training row
    held_out: Mask  # fold, training row
    findings: list[Finding]
    forward: bool = False  # whether the model is meant for later rows

    @property
    def folds(self) -> int:
        return len(self.held_out) - 1


@dataclass(frozen=True)
class GroupedLabels(ABC):
    """The rows to split. Each kind of target has its own strata, of which every part is to get its share."""

    labels: NDArray[Any]
    groups: Index

    has_fixed_strata: ClassVar[bool] = True  # rather than as many as the groups allow
    needs: ClassVar[str] = ""  # among the rows that a fold trains on
    lack: ClassVar[str] = "no row"  # what they have, if they cannot be learnt from

    def __len__(self) -> int:
        return len(self.labels)

    def at(self, places: Index | Mask) -> Self:
        return replace(self, labels=self.labels[places], groups=self.groups[places])

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    @abstractmethod
    def strata(self, wanted: int = 1, seed: int = 0) -> Index:
        """Each row's stratum, from 0."""

    @property
    def can_be_learnt(self) -> bool:
        return len(self) > 0

    def require(self, needed: int, folds: int) -> None:  # noqa: B027
        """Refuses a stratum with fewer rows than this."""

    def untested(self) -> list[Finding]:
        """What these rows lack as a test set."""
        return []


def tied_to(chosen: Mask, ties: list[Index]) -> Mask:
    """The rows that share a number with a chosen row, in any of the ties. A negative number ties nothing."""
    tied = np.zeros(len(chosen), dtype=bool)
    for numbers in ties:
        tied |= np.isin(numbers, numbers[chosen]) & (numbers >= 0)
    return tied
